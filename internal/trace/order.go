package trace

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/reseq/reseq/engine"
)

// steps counts how a value moves from row to row.
type steps struct{ rises, falls int }

func (s *steps) add(order int) {
	switch {
	case order > 0:
		s.rises++
	case order < 0:
		s.falls++
	}
}

// checkOrder notices exports that are sorted by something other than arrival.
func (t *Trace) checkOrder(byEventTime bool) {
	var times, positions, events steps
	keyChanges, last := 0, make([]Row, max(len(t.Keys), 1))
	previous, keysSeen := Row{Origin: t.arrival.at(0) - t.delay.at(0), Arrival: t.arrival.at(0)}, uint32(0)
	for row := range t.Rows() {
		if row.Key == keysSeen {
			keysSeen++
		} else if last[row.Key].Epoch == row.Epoch {
			positions.add(cmp.Compare(row.Pos, last[row.Key].Pos))
		}
		if row.Key != previous.Key {
			keyChanges++
		}
		times.add(cmp.Compare(row.Arrival, previous.Arrival))
		events.add(cmp.Compare(row.Origin, previous.Origin))
		previous, last[row.Key] = row, row
	}
	order, name := positions, "position"
	if byEventTime {
		order, name = events, "event time"
	}
	switch {
	case !t.HasArrivals && order.falls == 0:
		t.notef("the %ss never fall; if the file was sorted by %[1]s, its disorder is lost", name)
	case times.falls == 0:
	case times.rises == 0:
		t.notef("the rows run from newest to oldest; taking them in reverse")
		slices.Reverse(t.numberRows())
	case order.falls == 0 || order.rises == 0:
		t.notef("the rows are sorted by %s; taking them in order of arrival time instead", name)
		t.sortByArrival()
	case keyChanges > 0 && keyChanges < len(t.Keys):
		t.notef("the rows are grouped by key; taking them in order of arrival time instead")
		t.sortByArrival()
	default:
		t.noteBackwardSteps()
	}
}

func (t *Trace) noteBackwardSteps() {
	steps, previous := 0, t.arrival.at(0)
	for row := range t.Rows() {
		if row.Arrival < previous {
			steps++
		}
		previous = row.Arrival
	}
	if steps > 0 {
		t.notef("the arrival time steps backwards %d times; taking the rows as they stand, with the clock standing still there", steps)
	}
}

// mergePartitions is for a topic dump, which keeps the order within each partition but not between them.
func (t *Trace) mergePartitions() {
	if len(t.Partitions) <= 1 {
		t.noteBackwardSteps()
		return
	}
	var reached series[engine.Time]
	latest := make([]engine.Time, len(t.Partitions))
	for i := range uint32(t.len) {
		partition := &latest[t.partition.at(i)]
		*partition = max(*partition, t.arrival.at(i))
		reached.set(int(i), *partition)
	}
	slices.SortFunc(t.numberRows(), func(a, b uint32) int { return cmp.Or(cmp.Compare(reached.at(a), reached.at(b)), cmp.Compare(a, b)) })
	t.notef("merging %d partitions by time, each in its own order", len(t.Partitions))
}

// countsAcrossKeys reports whether the keys share one counter: in the first
// rows, their ranges overlap, and yet no two of them have the same position.
func (t *Trace) countsAcrossKeys() bool {
	const sampledRows = 100_000
	owners := map[uint64]uint32{}
	for i := range uint32(min(t.len, sampledRows)) {
		if t.HasCounts && t.count.at(i) == 0 {
			continue
		}
		if owner, taken := owners[t.pos.at(i)]; taken && owner != t.key.at(i) {
			return false
		}
		owners[t.pos.at(i)] = t.key.at(i)
	}
	changes, previous, keys := 0, uint32(math.MaxUint32), map[uint32]bool{}
	for _, pos := range slices.Sorted(maps.Keys(owners)) {
		if owners[pos] != previous {
			changes++
		}
		previous, keys[owners[pos]] = owners[pos], true
	}
	return changes > len(keys)
}

func (t *Trace) numberRows() []uint32 {
	t.order = make([]uint32, t.len)
	for i := range t.order {
		t.order[i] = uint32(i)
	}
	return t.order
}

// sortByArrival keeps rows of one instant as they stand, unless the file runs by falling position.
func (t *Trace) sortByArrival() {
	tie := 1
	if len(t.Keys) <= 1 && t.pos.at(0) > t.pos.at(uint32(t.len-1)) {
		tie = -1
	}
	slices.SortFunc(t.numberRows(), func(a, b uint32) int {
		return cmp.Or(cmp.Compare(t.arrival.at(a), t.arrival.at(b)), tie*cmp.Compare(a, b))
	})
}
