package eventtime

import (
	"cmp"
	"slices"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/heap"
)

const suspectsToConfirm = 3

// suspects is the state of [Config].MaxAhead. Between calls, each suspect is more than that above
// the highest accepted time. So one that is taken in is not late, and no equal time has overtaken it.
type suspects[T any] struct {
	held              int // with first
	byTime, byArrival heap.Heap[*suspect[T]]
	serial            uint64

	liveSources int        // with suspects in a row
	unconfirmed *source[T] // the live one with three; there cannot be two, as each would confirm the other

	// Nothing comes before the very first message to judge it by, so it waits for those after it.
	first      *suspect[T]
	belowFirst int
	started    bool
}

type suspect[T any] struct {
	entry[T]
	source                  *source[T]
	timeIndex, arrivalIndex int
}

// setAside reports whether it has taken the message. Otherwise its time is accepted.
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
		if x.belowFirst++; x.belowFirst == suspectsToConfirm {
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
	if other := x.unconfirmed; other != nil && other != src {
		s.confirm(other)
		if len(src.aside) == 0 {
			return true
		}
	}
	s.countSuspects(src, min(src.inARow+1, suspectsToConfirm))
	return true
}

func (s *Sorter[T]) addSuspect(src *source[T], e entry[T]) {
	x, added := &s.suspects, &suspect[T]{entry: e, source: src}
	x.held++
	x.serial++
	x.byTime.Push(heap.Item[*suspect[T]]{Rank: int64(e.At), Tie: x.serial, Value: added, Index: &added.timeIndex})
	x.byArrival.Push(heap.Item[*suspect[T]]{Tie: x.serial, Value: added, Index: &added.arrivalIndex})
	src.aside = append(src.aside, added)
}

func (s *Sorter[T]) countSuspects(src *source[T], inARow int) {
	x, before := &s.suspects, src.inARow
	src.inARow = inARow
	if !src.isLive() {
		return
	}
	x.liveSources += min(inARow, 1) - min(before, 1)
	if inARow == suspectsToConfirm {
		x.unconfirmed = src
	} else if before == suspectsToConfirm {
		x.unconfirmed = nil
		s.sources.bySpeed.Replace(src.index, src.item())
	}
}

// judgeSuspects confirms a pause if it can, and takes in the suspects that the accepted times have come near to.
func (s *Sorter[T]) judgeSuspects() {
	x := &s.suspects
	s.takeInUpTo(earliest)
	if x.unconfirmed != nil && (x.liveSources > 1 || s.sources.only() != nil) {
		s.confirm(x.unconfirmed)
	}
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
		s.removeSuspect(lowest)
		s.accept(lowest)
		s.countSuspects(lowest.source, len(lowest.source.aside))
	}
}

func (s *Sorter[T]) accept(held *suspect[T]) {
	s.hold(held.At, held.Arrived, &held.Value)
	held.source.highest, s.highest = max(held.source.highest, held.At), max(s.highest, held.At)
}

func (s *Sorter[T]) acceptFirst() {
	if s.suspects.first != nil {
		first := s.takeFirst()
		first.source = cmp.Or(s.sources.byName[first.source.name], first.source) // it may have been forgotten, and have come back
		s.accept(first)
		s.takeInUpTo(earliest)
	}
}

func (s *Sorter[T]) takeFirst() (first *suspect[T]) {
	first, s.suspects.first = s.suspects.first, nil
	s.suspects.held--
	return first
}

func (s *Sorter[T]) removeSuspect(held *suspect[T]) {
	x := &s.suspects
	x.held--
	x.byTime.Remove(held.timeIndex)
	x.byArrival.Remove(held.arrivalIndex)
	held.source.aside = slices.DeleteFunc(held.source.aside, func(other *suspect[T]) bool { return other == held })
}

func (s *Sorter[T]) dropSuspect(held *suspect[T]) {
	s.removeSuspect(held)
	s.drop(held.At, held.Value, engine.Stray)
}

func (s *Sorter[T]) dropSuspects(src *source[T]) {
	if src.inARow > 0 {
		s.countSuspects(src, 0)
	}
	for len(src.aside) > 0 {
		s.dropSuspect(src.aside[0])
	}
}
