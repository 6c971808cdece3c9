package runloop

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"
)

// Ticketed is a message with a ticket: a number from a shared counter that gives the order of the pushes, which
// the lanes of the queue do not keep. Zero means that it has no ticket.
type Ticketed[M any] struct {
	Message M
	Ticket  uint64
}

// PushOrder puts ticketed messages back into the order of their pushes. A message is ready once all that was pushed
// before it has been taken from the queue. That is so if its ticket was drawn before the latest read of the queue.
type PushOrder[M any] struct {
	Tickets    *uint64 // the producers' counter
	lastTicket uint64  // the last that was drawn before the latest read of the queue
	waiting    []Ticketed[M]
	anyReady   bool // a message is ready, or will be after the next read
}

// Mark is for Core.Mark.
func (t *PushOrder[M]) Mark() { t.anyReady = len(t.waiting) > 0 }

// BeforeRead is for Core.BeforeRead.
func (t *PushOrder[M]) BeforeRead() {
	t.lastTicket, t.anyReady = atomic.LoadUint64(t.Tickets), len(t.waiting) > 0
}

// Add takes messages from the queue.
func (t *PushOrder[M]) Add(messages ...Ticketed[M]) {
	for i := range messages {
		t.anyReady = t.anyReady || messages[i].Ticket <= t.lastTicket
	}
	t.waiting = append(t.waiting, messages...)
}

// AnyReady reports whether TakeReady has work to do.
func (t *PushOrder[M]) AnyReady() bool { return t.anyReady }

// Waiting returns the messages that have not been taken.
func (t *PushOrder[M]) Waiting() []Ticketed[M] { return t.waiting }

// TakeReady calls takeFirst for each ready message in order, while it returns true. That function must remove the
// first message from the list itself, since only it knows at which moment a handler's panic must no longer find it
// there.
func (t *PushOrder[M]) TakeReady(takeFirst func(*[]Ticketed[M]) bool) {
	all := t.waiting
	sortByTicket(all)
	for goOn := true; goOn && len(t.waiting) > 0 && t.waiting[0].Ticket <= t.lastTicket; {
		goOn = takeFirst(&t.waiting)
	}
	t.waiting, t.anyReady = slices.Delete(all, 0, len(all)-len(t.waiting)), false
}

// sortByTicket needs distinct tickets. They are mostly consecutive, so a message can be swapped straight to its
// place, and the general sort is seldom needed.
func sortByTicket[M any](all []Ticketed[M]) {
	first := uint64(math.MaxUint64)
	for i := range all {
		first = min(first, all[i].Ticket)
	}
	for i := range uint64(len(all)) {
		for place := all[i].Ticket - first; place != i && place < uint64(len(all)); place = all[i].Ticket - first {
			all[i], all[place] = all[place], all[i]
		}
	}
	inPlace := 0
	for inPlace < len(all) && all[inPlace].Ticket-first == uint64(inPlace) {
		inPlace++
	}
	slices.SortFunc(all[inPlace:], func(a, b Ticketed[M]) int { return cmp.Compare(a.Ticket, b.Ticket) })
}
