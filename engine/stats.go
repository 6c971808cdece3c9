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

	// These count positions, not gaps.
	Skipped        uint64
	SkippedFull    uint64
	SkippedTimeout uint64
	SkippedFlush   uint64
	SkippedManual  uint64

	Held     int
	PeakHeld int // the most held between two calls

	// TotalWaitSeconds sums the waits of all sent messages. It is no Duration,
	// which 4,096 held messages would overflow in 26 days.
	TotalWaitSeconds float64
	LongestWait      time.Duration
}

// counters hold only what cannot be derived, so that a message in order counts nothing.
type counters struct {
	stored  uint64 // held now, or sent from the buffer
	dropped [reasonCount]uint64
	skipped [reasonCount]uint64
	waits   waits
}

type waits struct {
	total   time.Duration
	spilled float64 // seconds that would have overflowed total
	longest time.Duration
}

// add counts the wait from arrived to now, and returns it. The engine calls it
// only for a record or an overflow, and wants it out of its loop.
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
	c := &e.counters
	s := Stats{
		SentBuffered:     c.stored - uint64(e.held),
		Dropped:          sum(c.dropped),
		DroppedLate:      c.dropped[Late],
		DroppedDuplicate: c.dropped[Duplicate],
		DroppedStray:     c.dropped[Stray],
		DroppedFull:      c.dropped[Full],
		DroppedExpired:   c.dropped[Expired],
		DroppedAborted:   c.dropped[Aborted],
		Skipped:          sum(c.skipped),
		SkippedFull:      c.skipped[Full],
		SkippedTimeout:   c.skipped[Timeout],
		SkippedFlush:     c.skipped[Flushed],
		SkippedManual:    c.skipped[Manual],
		Held:             e.held,
		PeakHeld:         e.peakHeld,
		TotalWaitSeconds: c.waits.spilled + c.waits.total.Seconds(),
		LongestWait:      c.waits.longest,
	}
	s.Sent = e.next - e.config.First - s.Skipped
	s.SentPassthru = s.Sent - s.SentBuffered
	s.Pushed = s.Sent + s.Dropped + uint64(s.Held)
	return s
}

func sum(byReason [reasonCount]uint64) (total uint64) {
	for _, n := range byReason {
		total += n
	}
	return total
}
