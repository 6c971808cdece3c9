package scenarios

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/extra"
)

const minWrap, maxWrap = 8, 32

// numbering does what a program does in front of the engine: it unwraps
// counters, and knows where each stream starts.
type numbering struct {
	wrap  int       // bits, or zero
	first *uint64   // nil for each stream's lowest
	fades []silence // in order of their rows
}

// stream is one key from one change of epoch to the next.
type stream struct {
	number    int
	epoch     uint32
	start     uint64 // first, unwrapped
	highest   stretch
	latest    uint64 // unwrapped
	unwrapper *engine.Unwrapper
}

// stretch is the positions that a message covers.
type stretch struct{ pos, count uint64 }

// streams yields the messages, unwrapped, each with its stream. Like the
// engine, it counts a straggler of the previous epoch with that epoch's stream,
// and lets no heartbeat change the epoch.
func (n numbering) streams(messages iter.Seq[Message], source Source) iter.Seq2[Message, *stream] {
	type keyState struct {
		current, previous *stream
		announced         *stream // by heartbeats alone
		changedAt         engine.Time
	}
	grace := cmp.Or(source.Config.EpochGrace, source.Config.MaxWait)
	return func(yield func(Message, *stream) bool) {
		var keys []keyState
		count, row, fades, now := 0, 0, n.fades, engine.Time(math.MinInt64)
		for m := range messages {
			now = max(now, m.Arrival)
			key := grownTo(&keys, int(m.Key))
			s, isHeartbeat := key.current, extra.Covers(source.Counted, m.Count) == 0
			switch {
			case s != nil && s.epoch == m.Epoch:
			case key.previous != nil && key.previous.epoch == m.Epoch && (isHeartbeat || grace > 0 && now.Sub(key.changedAt) <= grace):
				s = key.previous
			default:
				if key.announced == nil || key.announced.epoch != m.Epoch {
					key.announced = n.newStream(count, m.Epoch)
					count++
				}
				s = key.announced
				if !isHeartbeat {
					*key = keyState{current: s, previous: key.current, changedAt: now}
				}
			}
			if len(fades) > 0 && fades[0].row == row {
				s.unwrapper.Resume(s.latest + fades[0].step)
				fades = fades[1:]
			}
			if n.wrap != 0 {
				m.Pos = s.unwrapper.Position(uint32(m.Pos))
				s.latest = m.Pos
			}
			row++
			if !yield(m, s) {
				return
			}
		}
	}
}

func (n numbering) newStream(number int, epoch uint32) *stream {
	s := &stream{number: number, epoch: epoch}
	override(&s.start, n.first)
	if n.wrap != 0 {
		s.unwrapper, _ = engine.NewUnwrapper(n.wrap) // the width was checked
		if n.first != nil {
			s.start = s.unwrapper.Position(uint32(s.start))
		}
	}
	return s
}

// applyToScenario needs no look ahead, because a simulated sender starts at 0.
func (n numbering) applyToScenario(simulated *scenario, source *Source) error {
	isPlain, opened := n.first == nil && n.wrap == 0, *source
	n.first = cmp.Or(n.first, new(uint64))
	source.Reseed = func(step uint64) iter.Seq[Message] {
		arrivals := simulated.reseeded(step)
		if isPlain {
			return arrivals
		}
		return func(yield func(Message) bool) {
			for m, s := range n.streams(arrivals, opened) {
				m.First = s.start
				if !yield(m) {
					return
				}
			}
		}
	}
	source.Messages, source.Wrap = source.Reseed(0), n.wrap
	source.startAt(n.newStream(0, 0).start)
	return n.checkWidth("--first", *n.first)
}

func (n numbering) applyToTrace(source *Source) error {
	if n.wrap != 0 {
		highest := *cmp.Or(n.first, new(uint64))
		for m := range source.Messages {
			highest = max(highest, m.Pos)
		}
		if err := n.checkWidth("position", highest); err != nil {
			return err
		}
		fades := findFades(n.streams(source.Messages, *source), n.wrap)
		n.fades, source.Notes = fades.plain, append(source.Notes, fades.notes()...)
	}
	streams := n.streams(source.Messages, *source)
	var lowest []uint64
	var wrapped int
	for m, s := range streams {
		if s.number == len(lowest) {
			lowest = append(lowest, math.MaxUint64-1)
		}
		if m.Pos >= s.highest.pos {
			s.highest = stretch{m.Pos, extra.Covers(source.Counted, m.Count)}
		} else if wrapped == 0 {
			wrapped = wrapBetween(s.highest, m.Pos)
		}
		lowest[s.number] = min(lowest[s.number], m.Pos)
	}
	if n.wrap == 0 && wrapped != 0 {
		source.Notes = append(source.Notes, fmt.Sprintf("the positions fall from near 2^%d to near 0; if the counter wraps, add --wrap %[1]d", wrapped))
	}
	given := n.newStream(0, 0).start
	source.Messages = func(yield func(Message) bool) {
		for m, s := range streams {
			first, rounds := n.startOf(given, lowest[s.number])
			m.Pos, m.First = m.Pos-rounds, first
			if !yield(m) {
				return
			}
		}
	}
	source.Wrap = n.wrap
	common, _ := n.startOf(given, lowest[0])
	if !slices.ContainsFunc(lowest, func(low uint64) bool {
		first, _ := n.startOf(given, low)
		return first != common
	}) {
		source.startAt(common)
	}
	return nil
}

// startOf returns where a recorded stream starts, and what is taken off its
// positions so that the first round keeps the counter's own numbers.
func (n numbering) startOf(given, lowest uint64) (first, rounds uint64) {
	if first = given; n.first == nil {
		first = lowest
	}
	if n.wrap != 0 {
		rounds = min(first, lowest) >> n.wrap << n.wrap
	}
	return first - rounds, rounds
}

// wrapBetween returns the usual width of counter at which low follows closely on high, or zero.
func wrapBetween(high stretch, low uint64) int {
	for _, bits := range []int{8, 16, 24, 32} {
		if size := uint64(1) << bits; high.pos < size && size-high.pos+low < min(size/32, 256)+max(high.count, 1) {
			return bits
		}
	}
	return 0
}

func (n numbering) checkWidth(what string, counter uint64) error {
	if n.wrap != 0 && counter>>n.wrap != 0 {
		return fmt.Errorf("%s %d does not fit the %d bits of --wrap", what, counter, n.wrap)
	}
	return nil
}

func (s *Source) startAt(first uint64) {
	if !s.Config.Join {
		s.Config.First = first
	}
}

// grownTo returns element i, after adding zero ones up to it.
func grownTo[T any](list *[]T, i int) *T {
	if i >= len(*list) {
		*list = append(*list, make([]T, i+1-len(*list))...)
	}
	return &(*list)[i]
}
