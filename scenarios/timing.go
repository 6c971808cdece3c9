package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/eventtime"
	"github.com/reseq/reseq/internal/extra"
)

const (
	scenarioClock = "origin" // what --time calls a simulated message's time of sending
	none          = "none"   // what --source calls no column
)

// isByTime takes what the source would be ordered by, were there no --time.
func (o allOptions) isByTime(usually bool) bool {
	return o.extra.Time != extra.ByPosition && (usually || o.extra.Time != "")
}

type givenFlag struct {
	name    string
	isGiven bool
}

func firstGiven(flags []givenFlag) string {
	for _, flag := range flags {
		if flag.isGiven {
			return flag.name
		}
	}
	return ""
}

// refuseOtherOrder names a flag that would have no effect.
func (o allOptions) refuseOtherOrder(byTime bool) error {
	x := o.extra
	ofTime := firstGiven([]givenFlag{{"lateness", x.Lateness != nil}, {"max-ahead", x.MaxAhead != nil}, {"source", x.Source != ""}})
	ofPosition := firstGiven([]givenFlag{
		{"position", o.Position != ""}, {"order", o.Order != nil}, {"count", x.Count != ""}, {"last", x.Last != ""}, {"wrap", o.Wrap != nil},
		{"origin", o.Origin != ""}, {"epoch", o.Epoch != ""}, {"size", o.Size != ""}, {"partition", o.Partition != ""}, {"worker", o.Worker != ""},
		{"first", o.First != nil}, {"join", o.Join != nil}, {"strict", o.Strict != nil}, {"adapt-late", o.AdaptLate != nil},
		{"max-jump", o.MaxJump != nil}, {"max-back", x.MaxBack != nil}, {"max-bytes", o.MaxBytes != nil},
		{"epoch-grace", o.EpochGrace != nil}, {"max-keys", o.MaxKeys != nil}, {"max-held", o.MaxHeld != nil},
	})
	switch {
	case !byTime && ofTime != "":
		return fmt.Errorf("--%s is for the order by event time; name the column of times with --time", ofTime)
	case byTime && ofPosition != "":
		return extra.OnlyByPosition(ofPosition)
	case o.Key != "" && x.Source != "":
		return errors.New("by event time, --key and --source say the same, so give only one of them")
	}
	return nil
}

// configureSorter is configure for the order by event time.
func (o allOptions) configureSorter(s *Source) {
	c := engine.KeyedConfig{Config: engine.Config{Capacity: s.Config.Capacity, MaxWait: s.Config.MaxWait}, IdleTimeout: s.Config.IdleTimeout}
	if c != s.Config || len(s.Changes) > 0 {
		s.Notes = append(s.Notes, "its settings for positions, and its changes of the max wait, do not apply by event time")
	}
	if o.IdleTimeout != nil && len(s.Keys) < 2 {
		s.Notes = append(s.Notes, "--idle-timeout has no effect with one source; --max-wait ends the wait in a silence")
	}
	override(&c.Capacity, o.Capacity)
	override(&c.MaxWait, o.MaxWait)
	override(&c.IdleTimeout, o.IdleTimeout)
	override(&s.timing.Lateness, o.extra.Lateness)
	override(&s.timing.MaxAhead, o.extra.MaxAhead)
	override(&s.SnapshotEvery, o.SnapshotEvery)
	c.Capacity = cmp.Or(c.Capacity, eventtime.DefaultCapacity)
	s.Config, s.Changes, s.Keyed, s.Counted, s.timing.On = c, nil, false, false, true
}

// applyByTime leaves out the heartbeats, which announce only positions.
func (s *scenario) applyByTime(source *Source, o allOptions) {
	isMerged := o.extra.Source == none || o.Key == none
	if isMerged {
		source.Keys = nil
	}
	source.Reseed = func(step uint64) iter.Seq[Message] {
		arrivals := s.reseeded(step)
		return func(yield func(Message) bool) {
			for m := range arrivals {
				if isMerged {
					m.Key = 0
				}
				if (m.Count > 0 || !s.isCounted()) && !yield(m) {
					return
				}
			}
		}
	}
	source.Messages, source.timing.HasArrivals = source.Reseed(0), true
	o.configureSorter(source)
}
