package eventtime

import (
	"slices"

	"github.com/reseq/reseq/engine"
)

// waitList finds the message that has waited longest. A push does not update it: the list catches up when it is
// asked.
//
// It lists only the messages that arrived before every message that will leave after them, as no other can become
// the oldest. So both the event times and the arrivals rise along the list. Each of these had the highest time
// when it was inserted, so it was put at the end of the ring.
type waitList[T any] struct {
	list     []waiter // those before head have left
	head     int
	seenUpTo uint64 // an index of the ring; inserts only move entries up, so none that matters is missed
}

type waiter struct{ at, arrived engine.Time }

func (w waiter) leavesBefore(other waiter) bool {
	return w.at < other.at || w.at == other.at && w.arrived < other.arrived
}

// oldest returns the earliest arrival in a queue that is not empty.
func (l *waitList[T]) oldest(q *queue[T]) engine.Time {
	first := waiter{q.slot(q.head).At, q.slot(q.head).Arrived}
	for l.head < len(l.list) && l.list[l.head].leavesBefore(first) {
		l.head++
	}
	if 2*l.head > len(l.list) {
		l.list, l.head = slices.Delete(l.list, 0, l.head), 0
	}
	for i := max(l.seenUpTo, q.head); i < q.tail; i++ {
		l.add(waiter{q.slot(i).At, q.slot(i).Arrived})
	}
	l.seenUpTo = q.tail
	return l.list[l.head].arrived
}

func (l *waitList[T]) add(w waiter) {
	end := len(l.list)
	if end > l.head && !l.list[end-1].leavesBefore(w) {
		return
	}
	for end > l.head && l.list[end-1].arrived >= w.arrived {
		end--
	}
	l.list = append(l.list[:end], w)
}
