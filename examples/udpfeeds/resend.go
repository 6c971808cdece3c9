package main

import (
	"time"

	"github.com/reseq/reseq/engine"
)

// After an outage, these keep the requests from flooding the server, and its answers from flooding us.
const maxRequestCount, maxOpenRequests = 64, 16

// resends decides what to ask for, and when.
//
// A request is known by its first number. A server answers with as much as fits in
// one packet, so the rest of a gap has a new first number, and is asked for at once.
type resends struct {
	askAfter, askAgainAfter time.Duration
	open, wasOpen           map[uint64]engine.Time // when each request was last made
}

func newResends(askAfter, askAgainAfter time.Duration) *resends {
	return &resends{askAfter, askAgainAfter, map[uint64]engine.Time{}, map[uint64]engine.Time{}}
}

// askFor makes the requests that are due, lowest first, and forgets those whose gap has gone.
func (r *resends) askFor(now engine.Time, gaps []engine.Gap, ask func(first uint64, count uint16)) {
	r.open, r.wasOpen = r.wasOpen, r.open
	clear(r.open)
	for _, gap := range gaps {
		if gap.Age < r.askAfter {
			continue // another line may still bring it
		}
		for first, end := gap.First, gap.First+gap.Count; first < end && len(r.open) < maxOpenRequests; {
			// Cutting at fixed numbers keeps the later requests the same while a gap shrinks.
			count := min(end-first, maxRequestCount-first%maxRequestCount)
			askedAt, asked := r.wasOpen[first]
			if !asked || now.Sub(askedAt) >= r.askAgainAfter {
				ask(first, uint16(count))
				askedAt = now
			}
			r.open[first] = askedAt
			first += count
		}
	}
}
