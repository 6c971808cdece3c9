package tune

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/reseq/reseq/internal/bytime"
)

const (
	shortestWait, longestSetting = time.Microsecond, 1 << 62
	// A capacity that bites, or a timeout that adapts, must cut the mean wait by this much to be worth it.
	worthwhile                 = 0.9
	minAdaptLate, maxAdaptLate = 0.00001, 0.5
)

// tightest returns the settings that meet the objective with the least waiting, or nil.
// A longer wait or a larger capacity never drops more, so each is found by bisection.
func (d *data) tightest(o Objective) *Point {
	if bytime.Is(&d.source) {
		return d.tightestByTime(o)
	}
	loosest := d.loosest(o)
	fits := func(s Settings) bool { return d.try(s).DropShare <= o.MaxDrop }
	if !fits(loosest) {
		return nil
	}
	// The timeout and the capacity share the drops that are allowed; either may take them first, or each half.
	byTimeout := d.withLeastCapacity(d.withLeastWait(loosest, fits), fits)
	candidates := []Settings{byTimeout, d.withLeastWait(d.withLeastCapacity(loosest, fits), fits)}
	if o.P99Delay > 0 {
		half := d.withLeastWait(loosest, func(s Settings) bool { return d.try(s).DropShare <= o.MaxDrop/2 })
		candidates = append(candidates, d.withLeastCapacity(half, fits))
	}
	if adaptive, ok := d.adaptive(loosest, o, fits); ok {
		candidates = append(candidates, d.withLeastCapacity(adaptive, fits))
	}
	var best *Point
	for _, s := range candidates {
		if p := d.try(s); o.isMetBy(p) && (best == nil || float64(p.Result.Wait.Mean) < worthwhile*float64(best.Result.Wait.Mean)) {
			best = p
		}
	}
	return best
}

// loosest returns the settings that drop least within the limits on delay and on what is held.
func (d *data) loosest(o Objective) Settings {
	s := Settings{Capacity: cmp.Or(o.MaxHeld, unlimited), MaxWait: d.longestWait}
	if o.MaxDelay > 0 {
		s.MaxWait = min(s.MaxWait, o.MaxDelay)
	}
	if d.source.Keyed {
		s.MaxHeld = o.MaxHeld
	}
	return s
}

func (d *data) withLeastWait(s Settings, fits func(Settings) bool) Settings {
	waits := d.waitsUpTo(s.MaxWait)
	s.MaxWait = waits[sort.Search(len(waits)-1, func(i int) bool {
		s.MaxWait = waits[i]
		return fits(s)
	})]
	return s
}

func (d *data) withLeastCapacity(s Settings, fits func(Settings) bool) Settings {
	capacities := stepsUpTo(1, max(min(d.try(s).Result.PeakHeld, s.Capacity), 1), 2)
	s.Capacity = capacities[sort.Search(len(capacities)-1, func(i int) bool {
		s.Capacity = capacities[i]
		return fits(s)
	})]
	return s
}

// adaptive asks the learner for less and less, because it overshoots where the noise changes.
func (d *data) adaptive(s Settings, o Objective, fits func(Settings) bool) (Settings, bool) {
	for _, part := range []float64{1, 0.7, 0.5, 0.25} {
		s.AdaptLate = roundShare(min(part*o.MaxDrop, maxAdaptLate))
		if d.canAdapt(s.AdaptLate) && fits(s) {
			return s, true
		}
	}
	return s, false
}

// canAdapt wants enough messages for the learner to have seen some tens of late ones.
func (d *data) canAdapt(share float64) bool {
	return share >= minAdaptLate && share*float64(d.hindsight.Sent) >= 20
}

func (d *data) waitsUpTo(longest time.Duration) []time.Duration {
	return stepsUpTo(min(d.leastWait, longest), longest, 3)
}

// stepsUpTo lists the numbers of so many significant digits from lowest on, and ends with highest.
func stepsUpTo[N ~int | ~int64](lowest, highest N, digits int) (steps []N) {
	for n := lowest; n < highest && n > 0; n += lastDigit(n, digits) {
		steps = append(steps, n)
	}
	return slices.Clip(append(steps, highest))
}

func lastDigit[N ~int | ~int64](n N, digits int) N {
	step := N(1)
	for limit := N(math.Pow10(digits)); n/step >= limit; {
		step *= 10
	}
	return step
}

// roundUp gives a wait three significant digits.
func roundUp(wait time.Duration) time.Duration {
	wait = min(max(wait, shortestWait), longestSetting)
	step := lastDigit(wait, 3)
	return (wait + step - 1) / step * step
}

func widen(d time.Duration, margin float64) time.Duration {
	return roundUp(time.Duration(min((1+margin)*float64(d), longestSetting)))
}

// roundShare keeps two significant digits, so that a flag spells it exactly.
func roundShare(share float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(share, 'g', 2, 64), 64)
	return rounded
}
