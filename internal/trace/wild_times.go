package trace

import (
	"slices"
	"time"
)

const (
	mostWildRows = 8  // in a row; more are a clock that was set
	rowsBelow    = 16 // show the pace
	wildSteps    = 64 // of that pace

	leastWild = 10 * time.Millisecond
	// Where the rows are few or may be sorted, a time must be at least this far ahead.
	plainlyWild = time.Minute
)

// setAsideWildTimes gives a row whose time is far ahead the time of the row below it.
// Otherwise the clock would stand still until the other rows had caught up.
func (t *Trace) setAsideWildTimes(least time.Duration) {
	t.setAsideAmong(t.len, func(n int) uint32 { return uint32(n) }, least)
}

// setAsideAmong looks only at some rows, which share a clock.
func (t *Trace) setAsideAmong(rows int, row func(n int) uint32, least time.Duration) {
	var count, example int
	var exampleAhead time.Duration
	for n := 1; n < rows; n++ {
		now := t.arrival.at(row(n))
		ahead := func(other int) time.Duration { return t.arrival.at(row(other)).Sub(now) }
		if ahead(n-1) <= least {
			continue
		}
		far, first := max(least, wildDistance(n, rows, ahead)), n
		for first > 0 && n-first <= mostWildRows && ahead(first-1) > far {
			first--
		}
		if n-first > mostWildRows || first > 0 && ahead(first-1) > far/2 {
			continue
		}
		for ; first < n; first++ {
			if count++; count == 1 {
				example, exampleAhead = int(row(first))+1, ahead(first)
			}
			t.moveArrival(row(first), now)
		}
	}
	if count > 0 {
		t.notef("warning: setting aside %d wild arrival times, the first at row %d, which is %v ahead; each such row takes the time of the row below it; "+
			"if the times are right, add --row-order time", count, example, exampleAhead.Round(time.Millisecond))
	}
}

// wildDistance goes by the pace of the rows from n on. It leaves out the latest quarter, which may be wild too.
func wildDistance(n, rows int, ahead func(n int) time.Duration) time.Duration {
	below := make([]time.Duration, 0, rowsBelow)
	for ; n < rows && len(below) < rowsBelow; n++ {
		below = append(below, ahead(n))
	}
	slices.Sort(below)
	steps := len(below) * 3 / 4
	far := wildSteps * min((below[steps]-below[0]).Abs()/time.Duration(max(steps, 1)), 365*oneDay)
	if len(below) < rowsBelow {
		return max(far, plainlyWild)
	}
	return far
}
