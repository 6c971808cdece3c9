package engine

import "sort"

// arrivals finds the held message that has waited longest.
//
// Messages leave in rising order, so one that arrived after a higher one leaves
// before it and is never the oldest. It is enough to list those that raised
// the highest position. Messages that have left are weeded out lazily.
// Under Strict a message can leave alone, so all are listed.
type arrivals struct {
	// list[head:tail] is in order of arrival, and list[tail] exists.
	list       []arrival
	head, tail int
	highest    uint64
}

type arrival struct {
	pos uint64
	at  Time
}

const (
	minArrivals = 64
	// With this many held, few arrivals are the highest, so a branch that leaves
	// out the others is predictable and pays.
	manyHeld = 128
)

// reset empties the list. If it is not needed, nothing will be listed.
func (a *arrivals) reset(needed bool) {
	if a.list == nil {
		a.list = make([]arrival, minArrivals)
	}
	a.head, a.tail, a.highest = 0, 0, strayPos
	if needed {
		a.highest = 0
	}
}

// add notes that pos is now held, and reports whether compact must follow.
func (a *arrivals) add(pos uint64, at Time) (full bool) {
	// Always writing and conditionally counting avoids a branch that no CPU can predict.
	a.list[a.tail] = arrival{pos, at}
	raised := 0
	if pos >= a.highest {
		raised = 1
	}
	a.tail += raised
	a.highest = max(a.highest, pos)
	return a.tail == len(a.list)
}

// compact forgets the positions below next, and leaves at least half the list free.
//
//go:noinline
func (a *arrivals) compact(next uint64) {
	kept := 0
	for _, listed := range a.list[a.head:a.tail] {
		if listed.pos >= next {
			a.list[kept] = listed
			kept++
		}
	}
	a.head, a.tail = 0, kept
	if size := max(4*kept, minArrivals); 2*kept > len(a.list) || len(a.list) > 16*size {
		a.list = append(make([]arrival, 0, size), a.list[:kept]...)[:size]
	}
}

// oldest returns the earliest arrival that is not below next.
func (a *arrivals) oldest(next uint64) (arrival, bool) {
	for ; a.head < a.tail; a.head++ {
		if listed := a.list[a.head]; listed.pos >= next {
			return listed, true
		}
	}
	return arrival{}, false
}

// takeOldest removes the arrival that oldest has just returned.
func (a *arrivals) takeOldest() arrival {
	a.head++
	return a.list[a.head-1]
}

// firstAbove returns when a position above pos first arrived. That position must still be held.
func (a *arrivals) firstAbove(pos uint64) (Time, bool) {
	listed := a.list[a.head:a.tail]
	if i := sort.Search(len(listed), func(i int) bool { return listed[i].pos > pos }); i < len(listed) {
		return listed[i].at, true
	}
	return 0, false
}
