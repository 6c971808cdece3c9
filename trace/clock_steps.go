package trace

import (
	"math"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/trace/internal/text"
)

// How many rows on each side a falling time is judged by, and the longest run of late rows that still counts as scattered.
const fewRows = 4

// settleSortedOrStepped is for rows in perfect order whose times fall. They are either an export that
// was sorted, or a log whose clock stepped. Nothing proves which, so the note has both readings.
func (t *Trace) settleSortedOrStepped(name string, sharesPositions bool) {
	falls, steps := 0, 0
	for i := uint32(1); i < uint32(t.len); i++ {
		if t.stepTo(i) >= 0 {
			continue
		}
		falls++
		startsRound := sharesPositions && t.key.at(i) != t.key.at(i-1) && t.pos.at(i) != t.pos.at(i-1)
		if !startsRound && t.isClockStep(i) {
			steps++
		}
	}
	if falls == 0 {
		return
	}
	if overtaken := t.countOvertaken(); 2*steps > falls && overtaken > 0 {
		t.notef("warning: the %ss never fall, but the arrival time steps backwards %s; keeping the rows in the order of the file, so that none is reordered; "+
			"if they were sorted by %[1]s and the times are right, that makes %[3]d reordered, and --row-order time reads them so", name, text.Counted(falls, "time"), overtaken)
		t.keepClockRunning()
	} else {
		t.notef("the rows are sorted by %s; taking them in order of arrival time instead, which makes %d reordered; "+
			"if they came in the order of the file and the clock stepped backwards %s, none is, and --row-order file reads them so", name, overtaken, text.Counted(falls, "time"))
		t.sortByArrival()
	}
}

// timeOf returns the time of the row that has i rows before it, in the order that is settled so far.
func (t *Trace) timeOf(i uint32) engine.Time { return t.arrival.at(t.arrived(i)) }

func (t *Trace) stepTo(i uint32) time.Duration { return t.timeOf(i).Sub(t.timeOf(i - 1)) }

// isClockStep tells what a fall of the time at row i looks like. Late rows rise out of line, and the
// fall only returns to it. A clock that steps keeps its pace up to the fall, and goes on from there.
func (t *Trace) isClockStep(i uint32) bool {
	for near := max(i, fewRows+1) - fewRows; near < min(i+fewRows, uint32(t.len)); near++ {
		if near != i && t.stepTo(near) < 0 {
			return false
		}
	}
	first := i - 1 // of the rows that are later than row i
	for first > 0 && t.arrival.at(first-1) > t.arrival.at(i) && t.stepTo(first) >= 0 {
		first--
	}
	length := i - first
	if first < fewRows { // there is no pace to go by
		return length > fewRows
	}
	pace := time.Duration(math.MaxInt64)
	for above := max(first, 2*fewRows+1) - 2*fewRows; above < first; above++ {
		pace = max(min(pace, t.stepTo(above)), 0)
	}
	risesOutOfLine := t.stepTo(first)-pace/2 >= max(-t.stepTo(i), pace)
	cameAtOnce := t.arrival.at(i-1).Sub(t.arrival.at(first))/time.Duration(length) <= pace/4
	return !risesOutOfLine || length > fewRows && !cameAtOnce
}

// countOvertaken counts the rows that have an earlier time of their key below them.
func (t *Trace) countOvertaken() (rows int) {
	earliest := make([]engine.Time, max(len(t.Keys), 1))
	for key := range earliest {
		earliest[key] = math.MaxInt64
	}
	for i := uint32(t.len); i > 0; i-- {
		below, at := &earliest[t.key.at(i-1)], t.arrival.at(i-1)
		if at > *below {
			rows++
		}
		*below = min(*below, at)
	}
	return rows
}

// mendClock is for rows that keep their order, although their times may fall.
func (t *Trace) mendClock() {
	t.setOutliersAside(leastOutlying)
	if t.countFalls() == 0 {
		return
	}
	t.keepClockRunning()
	if falls := t.countFalls(); falls > 0 {
		t.notef("the arrival time steps backwards %s; keeping the rows in the order of the file, with the clock standing still there", text.Counted(falls, "time"))
	}
}

func (t *Trace) countFalls() (falls int) {
	previous := engine.Time(math.MinInt64)
	for n := range uint32(t.len) {
		at := t.timeOf(n)
		if at < previous {
			falls++
		}
		previous = at
	}
	return falls
}
