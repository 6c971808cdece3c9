// Package arrivals finds the held message that has waited longest.
//
// Messages leave in rising order, so one that arrived after a higher one leaves
// before it and is never the oldest. It is enough to list those that raised the
// highest position. Messages that have left are weeded out lazily.
package arrivals

import (
	"sort"

	"github.com/reseq/reseq/internal/ring"
)

// Arrival says when a position came.
type Arrival[Time ~int64] struct {
	Pos uint64
	At  Time
}

// List is either told of each message, with Add, or filled from a ring when it has run out, with Scan.
// The zero value is empty. It is generic so that a user's package can inline it.
type List[Time ~int64] struct {
	list       []Arrival[Time] // list[head:tail] is in order of arrival
	head, tail int
	highest    uint64
}

const minSize = 16

// Reset empties the list, and keeps its memory.
func (l *List[Time]) Reset() { l.head, l.tail, l.highest = 0, 0, 0 }

// Size is how many arrivals the list has memory for.
func (l *List[Time]) Size() int { return len(l.list) }

// IsThin reports whether Compact would give memory back, if so many messages are held.
func (l *List[Time]) IsThin(held int) bool { return len(l.list) > 16*max(4*held, minSize) }

// IsFull reports whether Compact must come before Add.
func (l *List[Time]) IsFull() bool { return l.tail == len(l.list) }

// Add notes that pos is now held.
func (l *List[Time]) Add(pos uint64, at Time) {
	// Always writing and conditionally counting avoids a branch that no CPU can predict.
	l.list[l.tail] = Arrival[Time]{pos, at}
	raised := 0
	if pos >= l.highest {
		raised = 1
	}
	l.tail += raised
	l.highest = max(l.highest, pos)
}

// ListNext makes Add list the next message whatever its position. That is for a stream from which one can leave alone.
func (l *List[Time]) ListNext() { l.highest = 0 }

// Compact forgets the positions below next, and leaves at least half the list free.
func (l *List[Time]) Compact(next uint64) {
	kept := 0
	for _, listed := range l.Listed() {
		if listed.Pos >= next {
			l.list[kept] = listed
			kept++
		}
	}
	l.head, l.tail = 0, kept
	if size := max(4*kept, minSize); 2*kept >= len(l.list) || len(l.list) > 16*size {
		l.list = append(make([]Arrival[Time], 0, size), l.list[:kept]...)[:size]
	}
}

// Listed returns the arrivals in their order. Some may have left.
func (l *List[Time]) Listed() []Arrival[Time] { return l.list[l.head:l.tail] }

// First is the usual case of Oldest: the earliest that is listed, if any. It may have left.
func (l *List[Time]) First() *Arrival[Time] {
	if l.head == l.tail {
		return nil
	}
	return &l.list[l.head]
}

// Oldest returns the earliest listed arrival that is not below next.
func (l *List[Time]) Oldest(next uint64) (Arrival[Time], bool) {
	for ; l.head < l.tail; l.head++ {
		if listed := l.list[l.head]; listed.Pos >= next {
			return listed, true
		}
	}
	return Arrival[Time]{}, false
}

// TakeOldest removes the arrival that Oldest has just returned, and returns its position.
func (l *List[Time]) TakeOldest() uint64 {
	l.head++
	return l.list[l.head-1].Pos
}

// FirstAbove returns when a position above pos first arrived. That position must still be held.
func (l *List[Time]) FirstAbove(pos uint64) (Time, bool) {
	listed := l.Listed()
	if i := sort.Search(len(listed), func(i int) bool { return listed[i].Pos > pos }); i < len(listed) {
		return listed[i].At, true
	}
	return 0, false
}

// Scan fills a list that has run out, from a store that is not empty. The list then lasts until
// all that the scan saw has left, so no slot is scanned twice, and a push need not touch the list.
func Scan[T any, Time ~int64](l *List[Time], s ring.Store[T]) {
	if s.Far.Lowest == ring.None {
		if need := int(s.Len) + 1; len(l.list) < need {
			l.list = make([]Arrival[Time], max(2*need, minSize))
		}
		l.head, l.tail = scanSlots(l.list, s.Slots(), s.Floor, s.End(s.Floor)), len(l.list)
		return
	}
	list := l.list[:0]
	for pos, slot := range s.All() {
		at := ring.Unstamp[Time](slot.Stamp)
		for len(list) > 0 && list[len(list)-1].At >= at {
			list = list[:len(list)-1]
		}
		list = append(list, Arrival[Time]{pos, at})
	}
	l.list, l.head, l.tail = list[:cap(list)], 0, len(list)
}

// scanSlots goes down from end, and lists each message that is older than all above it.
// It fills the list from its end, with no branch on what it finds, and returns the index of the last written.
func scanSlots[T any, Time ~int64](list []Arrival[Time], slots []ring.Slot[T], floor, end uint64) int {
	free, earliest := len(list)-1, uint64(ring.None)
	for pos := end - 1; pos != floor-1 && len(slots) > 0; pos-- {
		stamp := slots[int(pos)&(len(slots)-1)].Stamp
		list[free] = Arrival[Time]{pos, ring.Unstamp[Time](stamp)}
		older := 0
		if stamp-1 < earliest { // a free slot wraps around, and is never older
			older = 1
		}
		free, earliest = free-older, min(earliest, stamp-1)
	}
	return free + 1
}
