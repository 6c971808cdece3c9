package engine

import (
	"time"
)

// Stats are an engine's running totals. Pushed is always Sent + Dropped + Held.
type Stats struct {
	Pushed uint64

	Sent         uint64
	SentPassthru uint64
	SentBuffered uint64

	Dropped          uint64
	DroppedLate      uint64
	DroppedDuplicate uint64
	DroppedStray     uint64
	DroppedFull      uint64
	DroppedExpired   uint64
	DroppedAborted   uint64
	DroppedEvicted   uint64
	DroppedStale     uint64

	// These count positions, not gaps.
	Skipped        uint64
	SkippedFull    uint64
	SkippedTimeout uint64
	SkippedFlush   uint64
	SkippedManual  uint64

	Restarts uint64

	Held     int
	PeakHeld int // the most held between two calls

	// TotalWaitSeconds sums the waits of all sent messages. It is no Duration,
	// which 4,096 held messages would overflow in 26 days.
	TotalWaitSeconds float64
	LongestWait      time.Duration

	// Timeout is the wait now in force: MaxWait, or less with AdaptLate.
	Timeout time.Duration
}

// counters hold only what cannot be derived, so that a message in order counts nothing.
type counters struct {
	waits    waits
	stored   uint64 // held now, or sent from the buffer
	restarts uint64
	dropped  [reasonCount]uint64
	skipped  [reasonCount]uint64
}

type waits struct {
	total   time.Duration
	spilled float64 // seconds that would have overflowed total
	longest time.Duration
}

// tryAdd counts a wait that sets no record and overflows nothing.
func (w *waits) tryAdd(wait time.Duration) bool {
	if uint64(wait) <= uint64(w.longest) && w.total+wait >= 0 {
		w.total += wait
		return true
	}
	return false
}

// add counts the wait from arrived to now, and returns it. It is for
// what tryAdd refuses, and should stay out of the engine's loop.
//
//go:noinline
func (w *waits) add(arrived, now Time) time.Duration {
	wait := now.Sub(arrived)
	w.longest = max(w.longest, wait)
	if w.total+wait < 0 {
		w.total, w.spilled = 0, w.spilled+w.total.Seconds()
	}
	w.total += wait
	return wait
}

// Stats returns the totals so far. In a handler they include the current event.
func (e *Engine[T]) Stats() Stats {
	sent := e.next - e.origin - sum(e.counters.skipped)
	return e.counters.stats(sent, e.counters.stored-uint64(e.held), e.allHeld(), e.peakHeld, e.timeout)
}

func (c *counters) stats(sent, buffered uint64, held, peakHeld int, timeout time.Duration) Stats {
	dropped := sum(c.dropped)
	return Stats{
		Pushed:           sent + dropped + uint64(held),
		Sent:             sent,
		SentPassthru:     sent - buffered,
		SentBuffered:     buffered,
		Dropped:          dropped,
		DroppedLate:      c.dropped[Late],
		DroppedDuplicate: c.dropped[Duplicate],
		DroppedStray:     c.dropped[Stray],
		DroppedFull:      c.dropped[Full],
		DroppedExpired:   c.dropped[Expired],
		DroppedAborted:   c.dropped[Aborted],
		DroppedEvicted:   c.dropped[Evicted],
		DroppedStale:     c.dropped[Stale],
		Skipped:          sum(c.skipped),
		SkippedFull:      c.skipped[Full],
		SkippedTimeout:   c.skipped[Timeout],
		SkippedFlush:     c.skipped[Flush],
		SkippedManual:    c.skipped[Manual],
		Restarts:         c.restarts,
		Held:             held,
		PeakHeld:         peakHeld,
		TotalWaitSeconds: c.waits.spilled + c.waits.total.Seconds(),
		LongestWait:      c.waits.longest,
		Timeout:          timeout,
	}
}

func sum(byReason [reasonCount]uint64) (total uint64) {
	for _, n := range byReason {
		total += n
	}
	return total
}
