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

// setAsideWildTimes gives a row whose time is far ahead the time of the next row.
// Otherwise the clock would stand still until the other rows had caught up.
func (t *Trace) setAsideWildTimes(least time.Duration) {
	t.setAsideAmong(t.len, func(n int) uint32 { return t.arrived(uint32(n)) }, least)
}

// setAsideAmong looks only at some rows, which share a clock. It goes from the last to the first,
// so that no row takes a time that is wild itself.
func (t *Trace) setAsideAmong(rows int, row func(n int) uint32, least time.Duration) {
	var count, example int
	var exampleAhead time.Duration
	for n := rows - 1; n > 0; n-- {
		now := t.arrival.at(row(n))
		ahead := func(other int) time.Duration { return t.arrival.at(row(other)).Sub(now) }
		if ahead(n-1) <= least {
			continue
		}
		far, first := max(least, wildDistance(n, rows, ahead)), n
		for first > 0 && n-first <= mostWildRows && ahead(first-1) > far {
			first--
		}
		if first == n || n-first > mostWildRows || first > 0 && ahead(first-1) > far/2 {
			continue
		}
		count, example, exampleAhead = count+n-first, int(row(first))+1, ahead(first)
		for ; first < n; first++ {
			t.moveArrival(row(first), now)
		}
	}
	if count > 0 {
		t.notef("warning: setting aside %s, the first at row %d, which is %v ahead; each such row takes the time of the next; "+
			"if the times are right, add --row-order time", counted(count, "wild arrival time"), example, exampleAhead.Round(time.Millisecond))
	}
}

// wildDistance goes by the pace of the rows from n on. It leaves out the latest quarter, which may follow a pause.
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
