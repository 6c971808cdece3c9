package engine

import (
	"iter"
	"slices"
	"time"
)

// Gap is Count missing positions from First on, with a later message held behind them.
type Gap struct {
	First uint64
	Count uint64
	Age   time.Duration // since such a message first arrived
}

// Gaps yields the gaps as they are at the call, in rising order, for instance
// to ask for them again. It changes nothing, and costs by what is held.
func (e *Engine[T]) Gaps(now Time) iter.Seq[Gap] {
	if e.busy {
		panic(reentered)
	}
	var gaps []Gap
	expected, started := e.next, !e.joining
	for pos, entry := range e.buffer.All() {
		if pos > expected && started {
			gaps = append(gaps, Gap{First: expected, Count: pos - expected})
		}
		if expected, started = pos+1, true; len(gaps) > 0 {
			last := &gaps[len(gaps)-1]
			last.Age = max(last.Age, max(now, e.now).Sub(entry.Arrived))
		}
	}
	for i := len(gaps) - 2; i >= 0; i-- {
		gaps[i].Age = max(gaps[i].Age, gaps[i+1].Age)
	}
	return slices.Values(gaps)
}
