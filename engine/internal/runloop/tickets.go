package runloop

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"
)

// Ticketed is a message with the rank of its push, which the lanes of the queue do not keep. Zero means that none was drawn.
type Ticketed[M any] struct {
	Message M
	Ticket  uint64
}

// InTurn puts ticketed messages back into the order of their pushes. A message is ripe once all
// that was pushed before it has been taken from the queue, which is so if its ticket was drawn before a look.
type InTurn[M any] struct {
	Tickets    *uint64 // the producers' counter
	lastTicket uint64  // drawn before the last look at the queue
	waiting    []Ticketed[M]
	anyRipe    bool // or at least, the next look will make one so
}

// Mark is for Core.Mark.
func (t *InTurn[M]) Mark() { t.anyRipe = len(t.waiting) > 0 }

// BeforeLook is for Core.BeforeLook.
func (t *InTurn[M]) BeforeLook() {
	t.lastTicket, t.anyRipe = atomic.LoadUint64(t.Tickets), len(t.waiting) > 0
}

// Add takes messages from the queue.
func (t *InTurn[M]) Add(messages ...Ticketed[M]) {
	for i := range messages {
		t.anyRipe = t.anyRipe || messages[i].Ticket <= t.lastTicket
	}
	t.waiting = append(t.waiting, messages...)
}

// AnyRipe reports whether TakeRipe has work to do.
func (t *InTurn[M]) AnyRipe() bool { return t.anyRipe }

// Waiting returns the messages that have not been taken.
func (t *InTurn[M]) Waiting() []Ticketed[M] { return t.waiting }

// TakeRipe calls takeFirst for each ripe message in turn, while it returns true.
// That must cut the first message off the list, at the moment that suits it if a handler panics.
func (t *InTurn[M]) TakeRipe(takeFirst func(*[]Ticketed[M]) bool) {
	all := t.waiting
	sortByTicket(all)
	for goOn := true; goOn && len(t.waiting) > 0 && t.waiting[0].Ticket <= t.lastTicket; {
		goOn = takeFirst(&t.waiting)
	}
	t.waiting, t.anyRipe = slices.Delete(all, 0, len(all)-len(t.waiting)), false
}

// sortByTicket needs tickets that differ. They are mostly consecutive, so
// a message can go straight to its place, and the sort is seldom needed.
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
