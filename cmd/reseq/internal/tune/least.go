package tune

import (
	"slices"
	"sort"
	"time"
)

// A search on at least leastSampled messages first runs on a sample, one of this many equal parts, to get a starting point.
const leastSampled, sampledParts = 200_000, 20

// condition is a test of settings. If some settings meet it, all looser ones must too.
type condition func(*data, Settings) bool

func (o Objective) allowsDrops(d *data, s Settings) bool { return d.try(s).FaultShare() <= o.MaxDrop }

func dropsNoMoreThan(loosest Settings) condition {
	return func(d *data, s Settings) bool {
		return d.try(s).faults() <= d.try(loosest).faults() && judgesAsWell(d, s, loosest)
	}
}

// judgesAsWell reports whether the engine has the time and the room to tell outliers and copies from true jumps, as it
// does under the loosest settings. It allows for chance, as outliers that lie near each other may pass for an outage.
func judgesAsWell(d *data, s, loosest Settings) bool {
	r := d.try(s).Result
	if d.outliers == 0 && r.Repeats == 0 {
		return true
	}
	best := d.try(loosest).Result
	return r.Repeats <= best.Repeats && r.DroppedOutliers >= best.DroppedOutliers-best.DroppedOutliers/100
}

func (d *data) withLeastWait(s Settings, fits condition) Settings {
	return least(d, d.waitsUpTo(s.MaxWait), fits, func(wait time.Duration) Settings {
		s.MaxWait = wait
		return s
	})
}

func (d *data) withLeastCapacity(s Settings, fits condition) Settings {
	return least(d, stepsUpTo(1, max(min(d.try(s).Result.PeakHeld, s.Capacity), 1), 2), fits, func(capacity int) Settings {
		s.Capacity = capacity
		return s
	})
}

func (d *data) withLeastLateness(s Settings, fits condition) Settings {
	return least(d, slices.Insert(stepsUpTo(1, s.Lateness, 3), 0, 0), fits, func(lateness time.Duration) Settings {
		s.Lateness = lateness
		return s
	})
}

// least returns the settings with the first of the steps that fits, or else with the last.
func least[N any](d *data, steps []N, fits condition, with func(N) Settings) Settings {
	return with(steps[d.search(len(steps)-1, func(d *data, i int) bool { return fits(d, with(steps[i])) })])
}

// search is sort.Search. The sample only says where to look first; all of the data decides.
func (d *data) search(n int, holds func(d *data, i int) bool) int {
	onAll := func(i int) bool { return holds(d, i) }
	if d.sample == nil {
		return sort.Search(n, onAll)
	}
	return searchNear(d.sample.search(n, holds), n, onAll)
}

// searchNear is sort.Search with fewer calls if the guess is close: it strides away from it until it has passed the answer.
func searchNear(guess, n int, fits func(int) bool) int {
	low, high := 0, n
	for at, stride := min(guess, n-1), 1; low <= at && at < high; stride *= 3 {
		if fits(at) {
			high, at = at, at-stride
		} else {
			low, at = at+1, at+stride
		}
	}
	return low + sort.Search(high-low, func(i int) bool { return fits(low + i) })
}
