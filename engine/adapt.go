package engine

import (
	"math"
	"slices"
	"time"
)

const (
	minAdaptLate, maxAdaptLate = 0.00001, 0.5
	// The window is long enough to hold this many messages of the accepted
	// share. More would steady the timeout, and make it slower to follow a storm.
	lateInWindow = 10
	// The window moves on by one of these parts at a time.
	windowParts = 8
	// The ceiling holds until the accepted share of what was seen is this much of
	// a message. To wait for a whole one would save 1.4 drops, once, and make a
	// loss at the start cost 16 times the waiting.
	leastToLearnFrom = 0.25
)

// learner finds the wait that would have dropped the accepted share of the latest messages.
//
// A message's lateness is the time since a higher position first arrived, and
// it is dropped exactly if that exceeds the timeout. The next message exceeds
// the k-th greatest of n latenesses with a chance of k/(n+1), whatever their
// distribution. So only the greatest few of each part of the window are kept.
type learner struct {
	share    float64
	partSize int
	seen     int // messages in the window
	// The newest part is first, and not full. Each is in falling order.
	parts [windowParts + 1][lateInWindow]time.Duration
	wait  time.Duration

	forgotten forgottenGaps
}

func newLearner(share float64) *learner {
	return &learner{share: share, partSize: int(math.Ceil(lateInWindow / share / windowParts)), wait: math.MaxInt64}
}

// add reports whether wait may have changed.
func (l *learner) add(lateness time.Duration) bool {
	newest, rank := &l.parts[0], l.rank()
	for i, carried := 0, lateness; carried > newest[lateInWindow-1]; i++ {
		if carried > newest[i] {
			carried, newest[i] = newest[i], carried
		}
	}
	l.seen++
	movesOn := l.seen%l.partSize == 0
	if movesOn {
		copy(l.parts[1:], l.parts[:])
		l.parts[0] = [lateInWindow]time.Duration{}
		l.seen = min(l.seen, windowParts*l.partSize)
	}
	if !movesOn && lateness <= l.wait && rank == l.rank() {
		return false
	}
	l.update()
	return true
}

// rank is how many of the window may be late, or zero while too few were seen.
func (l *learner) rank() int {
	if l.share*float64(l.seen) < leastToLearnFrom {
		return 0
	}
	return min(max(int(l.share*float64(l.seen+1)), 1), lateInWindow)
}

func (l *learner) update() {
	var all [len(l.parts) * lateInWindow]time.Duration
	for i := range l.parts {
		copy(all[i*lateInWindow:], l.parts[i][:])
	}
	slices.Sort(all[:])
	if l.wait = math.MaxInt64; l.rank() > 0 {
		l.wait = all[len(all)-l.rank()]
	}
}

func (e *Engine[T]) learnFromTaken(pos uint64) {
	if e.learner == nil {
		return
	}
	since, overtaken := e.arrivals.firstAbove(pos)
	if !overtaken {
		since = e.now
	}
	e.learn(since)
}

// learnFromLate passes over a message in no gap that is remembered or sampled: it may be no late one at all.
func (e *Engine[T]) learnFromLate(pos uint64) {
	if e.learner == nil {
		return
	}
	if skipped, ok := e.history.find(pos); ok {
		e.learn(skipped.since)
	} else if sampled, ok := e.learner.forgotten.find(pos); ok {
		for range min(uint64(1)<<sampled.halvings, lateInWindow) {
			e.learn(sampled.since)
		}
	}
}

// remember adds a gap to the history, and gives the learner the one that makes way for it.
func (e *Engine[T]) remember(skipped gap) {
	if e.learner != nil && len(e.history.gaps) == rememberedGaps {
		e.learner.forgotten.add(e.history.at(0), e.now.Add(-e.config.MaxWait))
	}
	e.history.add(skipped)
}

func (e *Engine[T]) learn(overtakenAt Time) {
	if e.learner.add(e.now.Sub(overtakenAt)) {
		e.updateTimeout()
	}
}

func (e *Engine[T]) updateTimeout() {
	e.timeout, e.wake = e.config.MaxWait, earliest
	if e.learner != nil {
		e.timeout = max(min(e.learner.wait, e.timeout), 1) // zero would mean no limit
	}
}
