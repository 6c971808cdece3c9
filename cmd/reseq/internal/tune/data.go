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
	"github.com/reseq/reseq/scenarios"
)

const (
	maxSimulated = 20_000_000
	maxCopied    = 2_000_000
	unlimited    = math.MaxInt32 // more than any source has
)

// data is some messages on which settings are tried. Any goroutine may try some.
type data struct {
	source scenarios.Source
	*shared
	messages      uint64
	isInOrder     bool          // so no wait saves a message
	leastWait     time.Duration // that is searched
	longestWait   time.Duration // that is of any use
	ampleLateness time.Duration // makes nothing late
	hindsight     scenarios.Result
	sample        *data    // its beginning, if it is long
	tried         sync.Map // Settings to func() *Point
}

// shared is the same for all data of one tuning.
type shared struct {
	*progress
	shape       snippet.Shape
	outliers    uint64
	hasRestarts bool // that no epoch shows
	// opened has the settings that the source has with no flag from the tuning. The printed flags must undo them.
	opened scenarios.Config
}

// load keeps the messages in memory, because making them costs more than replaying them.
// A long trace is there already, in less room.
func load(source *scenarios.Source, s *shared) (*data, error) {
	messages := source.Messages
	if !source.IsSimulated {
		messages = copiedIfShort(messages)
	} else if kept := slices.Collect(Head(maxSimulated+1, messages)); len(kept) <= maxSimulated {
		messages = slices.Values(kept)
	} else {
		return nil, errors.New("a scenario is tuned on 20 million messages at most; use --messages")
	}
	d := newData(*source, messages, s)
	if d.hindsight.Pushed == 0 && s.err == nil {
		return nil, errors.New("no message arrives, so there is nothing to tune")
	}
	return d, s.err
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

func newData(source scenarios.Source, messages iter.Seq[scenarios.Message], s *shared) *data {
	d := &data{source: source, shared: s, leastWait: shortestWait}
	d.source.Messages, d.source.Changes = messages, nil
	d.source.Config.SnapshotEvery = 0
	for m := range messages {
		if !m.IsHeartbeat {
			d.messages++
		}
	}
	d.hindsight = d.replay(d.inHindsight(), nil)
	d.longestWait = roundUp(d.hindsight.Wait.Max)
	d.isInOrder = d.hindsight.SentBuffered == 0
	return d
}

// of returns other messages of the same source, on which settings can be tried but not searched.
func (d *data) of(messages iter.Seq[scenarios.Message]) *data {
	other := &data{source: d.source, shared: d.shared}
	other.source.Messages = messages
	return other
}

func (d *data) isByTime() bool { return d.source.Order == scenarios.ByTime }

func (d *data) replay(source *scenarios.Source, observe func(scenarios.Event) error) scenarios.Result {
	result, err := replay.Run(source, observe)
	d.note(err)
	return result
}

// try replays the data under the settings, and caches the result.
func (d *data) try(s Settings) *Point {
	point, _ := d.tried.LoadOrStore(s, sync.OnceValue(func() *Point { return d.watch(s, nil) }))
	return point.(func() *Point)()
}

func (d *data) watch(s Settings, observe func(scenarios.Event) error) *Point {
	source := s.over(d.source)
	return &Point{Settings: s, Source: source, Result: d.replay(source, observe), shared: d.shared}
}

// Head yields the first n of some messages, with the heartbeats up to the next.
func Head(n uint64, messages iter.Seq[scenarios.Message]) iter.Seq[scenarios.Message] {
	return func(yield func(scenarios.Message) bool) {
		left := n
		for m := range messages {
			if !m.IsHeartbeat {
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

// only yields the messages for which keep holds.
func only(messages iter.Seq[scenarios.Message], keep func(scenarios.Message) bool) iter.Seq[scenarios.Message] {
	return func(yield func(scenarios.Message) bool) {
		for m := range messages {
			if keep(m) && !yield(m) {
				return
			}
		}
	}
}
