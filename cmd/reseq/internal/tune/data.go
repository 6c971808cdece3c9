package tune

import (
	"errors"
	"iter"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/reseq/reseq/cmd/reseq/internal/replay"
	"github.com/reseq/reseq/cmd/reseq/internal/snippet"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/bytime"
	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/scenarios"
)

const (
	maxSimulated = 20_000_000
	maxCopied    = 2_000_000
	ampleHeld    = 1 << 15       // for most streams
	unlimited    = math.MaxInt32 // more than any source has
)

// data is some messages on which settings are tried. Any goroutine may try some.
type data struct {
	source   scenarios.Source
	run      *progress
	shape    snippet.Shape
	messages uint64
	// These count positions, which is the same as messages unless there are ranges.
	pushed, sendable uint64        // with no limits
	isInOrder        bool          // so no wait saves a message
	leastWait        time.Duration // that is searched
	longestWait      time.Duration // that is of any use
	ampleLateness    time.Duration // makes nothing late
	hindsight        scenarios.Result
	sample           *data    // its beginning, if it is long
	tried            sync.Map // Settings to func() *Point
}

// load keeps the messages in memory, because making them costs more than replaying them.
// A long trace is there already, in less room.
func load(source *scenarios.Source, run *progress) (*data, error) {
	messages := source.Messages
	if source.Reseed == nil {
		messages = copiedIfShort(messages)
	} else if kept := slices.Collect(Head(maxSimulated+1, source, messages)); len(kept) <= maxSimulated {
		messages = slices.Values(kept)
	} else {
		return nil, errors.New("a scenario is tuned on 20 million messages at most; use --messages")
	}
	d := newData(*source, messages, run)
	if d.pushed == 0 && run.err == nil {
		return nil, errors.New("no message arrives, so there is nothing to tune")
	}
	if d.messages >= leastSampled {
		d.takeSample(d.messages / sampledParts)
	}
	return d, run.err
}

// copiedIfShort counts first, because a slice that grows leaves several times its size as garbage.
func copiedIfShort(messages iter.Seq[scenarios.Message]) iter.Seq[scenarios.Message] {
	n := 0
	for range messages {
		n++
		if n > maxCopied {
			return messages
		}
	}
	return slices.Values(slices.AppendSeq(make([]scenarios.Message, 0, n), messages))
}

func newData(source scenarios.Source, messages iter.Seq[scenarios.Message], run *progress) *data {
	source.Messages, source.Changes, source.SnapshotEvery = messages, nil, 0
	d := &data{source: source, run: run, leastWait: shortestWait}
	for range messages { // to make room at once; withNoLimits takes off the heartbeats
		d.messages++
	}
	renumbered := d.withNoLimits()
	renumbered.Config, *extra.TimingOf(&renumbered) = engine.KeyedConfig{Config: engine.Config{Capacity: unlimited}}, extra.Timing{}
	if run.failed() {
		return d
	}
	d.hindsight = d.replay(&renumbered, nil).Result
	d.longestWait = roundUp(d.hindsight.Wait.Max)
	if source.Counted {
		d.longestWait = max(d.longestWait, d.waitForRanges().MaxWait)
	}
	d.isInOrder = d.hindsight.SentBuffered == 0 && d.longestWait == shortestWait
	return d
}

// withNoLimits finds the messages that an engine with no limits can send, and returns them renumbered without gaps.
func (d *data) withNoLimits() scenarios.Source {
	if d.source.Counted {
		return d.rangesWithNoLimits()
	}
	source, ranks := d.source, d.rankWithNoLimits()
	source.Messages = func(yield func(scenarios.Message) bool) {
		i := 0
		for m := range d.source.Messages {
			i++
			if ranks[i-1] > 0 && !yield(scenarios.Message{Pos: uint64(ranks[i-1] - 1), Arrival: m.Arrival, Key: d.streamOf(m.Key)}) {
				return
			}
		}
	}
	return source
}

// streamOf puts all sources of event times in one order.
func (d *data) streamOf(key uint32) uint32 {
	if d.source.Keyed {
		return key
	}
	return 0
}

func (d *data) unlimitedSource() scenarios.Source {
	if bytime.Is(&d.source) {
		return d.withAmpleLateness()
	}
	source := *Settings{Capacity: unlimited}.over(d.source)
	source.Config = engine.KeyedConfig{Config: source.Config.Config, EpochGrace: source.Config.EpochGrace, MaxHeld: unlimited}
	source.Config.MaxBytes = 0
	return source
}

// rankWithNoLimits returns each message's place among those that its key can send, from 1; or 0.
//
// With no limit at all, the first loss holds back all that follows. A limit that makes nothing late
// sends the same in less memory, unless it changes what counts as a jump.
func (d *data) rankWithNoLimits() []uint32 {
	source := d.unlimitedSource()
	if c := source.Config; !bytime.Is(&source) && c.MaxJump == 0 && c.MaxBack == 0 {
		limited := source
		limited.Config.Capacity, limited.Config.MaxHeld = ampleHeld, ampleHeld
		if ranks, result := d.rank(limited); result.DroppedLate == 0 || result.PeakHeld < ampleHeld {
			return ranks
		}
	}
	ranks, _ := d.rank(source)
	return ranks
}

func (d *data) rank(source scenarios.Source) (ranks []uint32, result replay.Result) {
	ranks, sentOfKey := make([]uint32, 0, d.messages), make([]uint32, max(len(d.source.Keys), 1))
	source.Messages = func(yield func(scenarios.Message) bool) {
		ranks = ranks[:0] // a replay may look ahead first
		for m := range d.source.Messages {
			m.Payload, ranks = uint64(len(ranks)), append(ranks, 0)
			if !yield(m) {
				return
			}
		}
	}
	result = d.replay(&source, func(e scenarios.Event) error {
		if e.Kind == scenarios.Send {
			sent := &sentOfKey[d.streamOf(e.Key)]
			*sent++
			ranks[e.Payload] = *sent
		}
		return nil
	})
	d.sendable, d.pushed, d.messages = result.Sent, result.Pushed, result.Pushed
	return ranks, result
}

func (d *data) replay(source *scenarios.Source, observe func(scenarios.Event) error) replay.Result {
	result, err := replay.Run(source, observe)
	d.run.note(err)
	return result
}

// try replays the data under the settings, and caches the result.
func (d *data) try(s Settings) *Point {
	point, _ := d.tried.LoadOrStore(s, sync.OnceValue(func() *Point { return d.watch(s, nil) }))
	return point.(func() *Point)()
}

func (d *data) watch(s Settings, observe func(scenarios.Event) error) *Point {
	source := s.over(d.source)
	p := &Point{Settings: s, Source: source, shape: d.shape}
	var sent, late uint64
	if source.Counted {
		total := newPositions()
		p.Result = d.replay(source, func(e scenarios.Event) error {
			total.observe(e)
			if observe == nil {
				return nil
			}
			return observe(e)
		})
		sent, late = total.sent, total.late
	} else {
		p.Result = d.replay(source, observe)
		sent, late = p.Result.Sent, p.Result.DroppedLate
	}
	p.shortfall = d.sendable - min(sent, d.sendable)
	// The count of late drops includes repeats of a skipped position, and the count of
	// unsent messages includes stale ones, so neither will do alone.
	p.Drops = min(late, p.shortfall)
	if bytime.Is(source) { // times have no repeats
		p.Drops = late
	}
	p.DropShare = float64(p.Drops) / float64(max(d.sendable, 1))
	return p
}

// Head yields the first n of some messages of a source, with the heartbeats up to the next.
func Head(n uint64, source *scenarios.Source, messages iter.Seq[scenarios.Message]) iter.Seq[scenarios.Message] {
	return func(yield func(scenarios.Message) bool) {
		left := n
		for m := range messages {
			if extra.Covers(source.Counted, m.Count) > 0 {
				if left == 0 {
					return
				}
				left--
			}
			if !yield(m) {
				return
			}
		}
	}
}
