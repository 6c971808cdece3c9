package eventtime

import (
	"cmp"
	"slices"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/heap"
)

const suspectsToConfirm = 3

// suspects is the state of [Config].MaxAhead. Between calls, each suspect is more than MaxAhead above the highest
// accepted time. So a suspect that is accepted later is not late, and no equal time has overtaken it.
type suspects[T any] struct {
	held              int // including first
	byTime, byArrival heap.Heap[*suspect[T]]
	serial            uint64

	spare []*suspect[T]

	withSuspects heap.Heap[*source[T]] // the live sources whose last message was a suspect, highest time first
	unconfirmed  []*source[T]          // those with three in a row; at most one between calls, since a second confirms the lower

	// The very first message has no earlier time to be compared with, so it waits for the messages after it.
	first      *suspect[T]
	belowFirst int
	started    bool
}

type suspect[T any] struct {
	entry[T]
	source                  *source[T]
	timeIndex, arrivalIndex int
}

// setAside reports whether it has set the message aside. If not, the message's time is accepted.
func (s *Sorter[T]) setAside(src *source[T], at engine.Time, value *T) bool {
	x := &s.suspects
	switch {
	case !x.started:
		x.started, x.first = true, &suspect[T]{entry: entry[T]{At: at, Arrived: s.now, Value: *value}, source: src}
		x.held++
		return true
	case x.first == nil:
	case x.first.At.Sub(at) <= s.config.MaxAhead:
		s.acceptFirst()
	default:
		x.belowFirst++
		if x.belowFirst == suspectsToConfirm {
			first := s.takeFirst()
			s.drop(first.At, first.Value, engine.Stray)
		}
		if x.belowFirst == 1 { // there is still no accepted time
			return false
		}
	}
	if at.Sub(s.highest) <= s.config.MaxAhead {
		s.dropSuspects(src)
		return false
	}
	if len(src.aside) == suspectsToConfirm {
		s.dropSuspect(src.aside[0])
	}
	s.addSuspect(src, entry[T]{At: at, Arrived: s.now, Value: *value})
	src.latestSuspect = at
	s.countSuspects(src, min(src.inARow+1, suspectsToConfirm))
	return true
}

func (s *Sorter[T]) addSuspect(src *source[T], e entry[T]) {
	x := &s.suspects
	if len(x.spare) == 0 {
		x.spare = append(x.spare, new(suspect[T]))
	}
	added := x.spare[len(x.spare)-1]
	added.entry, added.source, x.spare = e, src, x.spare[:len(x.spare)-1]
	x.held++
	x.serial++
	x.byTime.Push(heap.Item[*suspect[T]]{Rank: int64(e.At), Tie: x.serial, Value: added, Index: &added.timeIndex})
	x.byArrival.Push(heap.Item[*suspect[T]]{Tie: x.serial, Value: added, Index: &added.arrivalIndex})
	src.aside = append(src.aside, added)
}

// countSuspects sets how many suspects a source has in a row. It must also run when a source becomes live or idle.
func (s *Sorter[T]) countSuspects(src *source[T], inARow int) {
	x, wasUnconfirmed := &s.suspects, src.inARow == suspectsToConfirm
	src.inARow = inARow
	if src.withSuspectsIndex != heap.Absent {
		x.withSuspects.Remove(src.withSuspectsIndex)
	}
	if inARow > 0 && src.isLive() {
		x.withSuspects.Push(heap.Item[*source[T]]{Rank: ^int64(src.latestSuspect), Value: src, Index: &src.withSuspectsIndex})
	}
	switch isUnconfirmed := inARow == suspectsToConfirm; {
	case isUnconfirmed && !wasUnconfirmed:
		x.unconfirmed = append(x.unconfirmed, src)
	case wasUnconfirmed && !isUnconfirmed:
		x.unconfirmed = slices.DeleteFunc(x.unconfirmed, func(other *source[T]) bool { return other == src })
		if src.isLive() {
			s.sources.bySpeed.Replace(src.index, src.item())
		}
	}
}

// judgeSuspects takes in the suspects that the accepted times have come near to, and confirms a pause if it can.
func (s *Sorter[T]) judgeSuspects() {
	s.takeInUpTo(earliest)
	for x := &s.suspects; len(x.unconfirmed) > 0; {
		i := slices.IndexFunc(x.unconfirmed, s.showsPause)
		if i < 0 {
			return
		}
		s.confirm(x.unconfirmed[i])
	}
}

// showsPause reports whether a source's three suspects show a real pause: it is the only live source, or another
// one has a suspect too. That suspect must not be far below the three, or the first real pause of the other
// sources would confirm a clock that is permanently wrong.
func (s *Sorter[T]) showsPause(src *source[T]) bool {
	lowest, withSuspects := src.latestSuspect, s.suspects.withSuspects
	for _, held := range src.aside {
		lowest = min(lowest, held.At)
	}
	for _, other := range withSuspects[:min(len(withSuspects), 3)] { // the top two are among these
		if other.Value != src && lowest.Sub(other.Value.latestSuspect) <= s.config.MaxAhead {
			return true
		}
	}
	return s.sources.only() != nil
}

func (s *Sorter[T]) confirm(src *source[T]) {
	upTo := earliest
	for _, held := range src.aside {
		upTo = max(upTo, held.At)
	}
	s.countSuspects(src, suspectsToConfirm-1) // stays so only if all have reached their deadline
	s.takeInUpTo(upTo)
}

// takeInUpTo accepts the suspects up to a time, and any that are then no longer far ahead.
func (s *Sorter[T]) takeInUpTo(upTo engine.Time) {
	for x := &s.suspects; len(x.byTime) > 0; {
		lowest := x.byTime[0].Value
		if lowest.At > upTo && lowest.At.Sub(s.highest) > s.config.MaxAhead {
			return
		}
		src := lowest.source
		s.accept(src, s.removeSuspect(lowest))
		s.countSuspects(src, len(src.aside))
	}
}

func (s *Sorter[T]) accept(src *source[T], held entry[T]) {
	s.hold(held.At, held.Arrived, &held.Value)
	src.highest, s.highest = max(src.highest, held.At), max(s.highest, held.At)
}

func (s *Sorter[T]) acceptFirst() {
	if s.suspects.first != nil {
		first := s.takeFirst()
		s.accept(cmp.Or(s.sources.byName[first.source.name], first.source), first.entry) // it may have been forgotten, and have come back
		s.takeInUpTo(earliest)
	}
}

func (s *Sorter[T]) takeFirst() (first *suspect[T]) {
	first, s.suspects.first = s.suspects.first, nil
	s.suspects.held--
	return first
}

func (s *Sorter[T]) removeSuspect(held *suspect[T]) (removed entry[T]) {
	x := &s.suspects
	x.held--
	x.byTime.Remove(held.timeIndex)
	x.byArrival.Remove(held.arrivalIndex)
	held.source.aside = slices.DeleteFunc(held.source.aside, func(other *suspect[T]) bool { return other == held })
	removed, *held, x.spare = held.entry, suspect[T]{}, append(x.spare, held)
	return removed
}

func (s *Sorter[T]) dropSuspect(held *suspect[T]) {
	removed := s.removeSuspect(held)
	s.drop(removed.At, removed.Value, engine.Stray)
}

func (s *Sorter[T]) dropSuspects(src *source[T]) {
	if src.inARow > 0 {
		s.countSuspects(src, 0)
	}
	for len(src.aside) > 0 {
		s.dropSuspect(src.aside[0])
	}
}
