package runloop

import (
	"cmp"
	"math"
	"slices"
)

// Ticketed is a message with the rank of its push, which the lanes of the queue do not keep. Zero means that none was drawn.
type Ticketed[M any] struct {
	Message M
	Ticket  uint64
}

// SortByTicket needs tickets that differ. They are mostly consecutive, so
// a message can go straight to its place, and the sort is seldom needed.
func SortByTicket[M any](all []Ticketed[M]) {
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
