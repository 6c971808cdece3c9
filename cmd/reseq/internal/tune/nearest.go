package tune

import (
	"math"
	"sort"
)

// Alternative is an objective that can be met, and how.
type Alternative struct {
	Objective Objective
	Point     *Point
}

// nearest relaxes one part of the objective at a time, or on all limits if no single one is enough.
func (d *data) nearest(o Objective) (alternatives []Alternative) {
	loosened := func(relaxed Objective) {
		if p := d.tightest(relaxed); p != nil {
			alternatives = append(alternatives, Alternative{o.widenedFor(p), p})
		}
	}
	for _, relaxed := range []Objective{{o.MaxDrop, 0, o.P99Delay, o.MaxHeld}, {o.MaxDrop, o.MaxDelay, 0, o.MaxHeld}, {o.MaxDrop, o.MaxDelay, o.P99Delay, 0}} {
		if relaxed != o {
			loosened(relaxed)
		}
	}
	if len(alternatives) == 0 {
		loosened(Objective{MaxDrop: o.MaxDrop})
	}
	p := d.fewestDrops(o)
	return append(alternatives, Alternative{o.widenedFor(p), p})
}

func (d *data) fewestDrops(o Objective) *Point {
	if d.isByTime() {
		return d.fewestDropsByTime(o)
	}
	s := d.loosest(o)
	waits := d.waitsUpTo(s.MaxWait)
	tooLong := sort.Search(len(waits), func(i int) bool {
		s.MaxWait = waits[i]
		return o.P99Delay > 0 && !o.allowsWaitsOf(d.try(s))
	})
	s.MaxWait = waits[max(tooLong-1, 0)]
	return d.try(d.withLeastCapacity(s, dropsNoMoreThan(s)))
}

// widenedFor returns the nearest objective that p meets.
func (o Objective) widenedFor(p *Point) Objective {
	if p.FaultShare() > o.MaxDrop {
		step := math.Pow10(int(math.Floor(math.Log10(p.FaultShare()))) - 1)
		o.MaxDrop = min(roundShare((math.Floor(p.FaultShare()/step)+1)*step), 1)
	}
	if o.MaxDelay > 0 && p.Result.Wait.Max > o.MaxDelay {
		o.MaxDelay = roundUp(p.Result.Wait.Max)
	}
	if o.P99Delay > 0 && p.Result.Wait.P99 > o.P99Delay {
		o.P99Delay = roundUp(p.Result.Wait.P99)
	}
	if o.MaxHeld > 0 {
		o.MaxHeld = max(o.MaxHeld, p.Result.PeakHeld)
	}
	return o
}
