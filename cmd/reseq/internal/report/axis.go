package report

import (
	"math"
	"strconv"
	"time"
)

// axis turns values into percentages of a plot's width or height.
type axis struct {
	Title string
	Ticks []tick
	place func(value float64) float64
}

type tick struct {
	At    float64
	Label string
}

func (a *axis) mark(value float64, label string) {
	a.Ticks = append(a.Ticks, tick{a.place(value), label})
}

// linearAxis runs from lowest, which is a tick, to highest. Its labels count in the unit.
func linearAxis(title string, lowest, highest, step, unit float64) axis {
	a := axis{Title: title, place: func(v float64) float64 { return 100 * (v - lowest) / (highest - lowest) }}
	for v := lowest; v <= highest+step/1000; v += step {
		a.mark(v, number(v/unit))
	}
	return a
}

// countAxis ends on a tick, and has only whole ones.
func countAxis(title string, highest float64, steps int) axis {
	step := roundStep(max(highest/float64(steps), 1))
	return linearAxis(title, 0, max(math.Ceil(highest/step), 1)*step, step, 1)
}

// durationAxis is for nanoseconds, and names its unit in the title.
func durationAxis(title string, longest float64, steps int) axis {
	return durationsBetween(title, 0, longest, steps)
}

func durationsBetween(title string, shortest, longest float64, steps int) axis {
	if longest == 0 {
		longest = float64(time.Millisecond)
	}
	unit := unitFor(longest)
	size := float64(unit.size)
	step := roundStep((longest-shortest)/size/float64(steps)) * size
	return linearAxis(title+" ("+unit.name+")", math.Floor(shortest/step)*step, math.Ceil(longest/step)*step, step, size)
}

// spreadAxis gives its room to the durations from shortest to longest, be they close together or far apart.
func spreadAxis(title string, shortest, longest float64) axis {
	if shortest > 0 && longest > 1000*shortest {
		return logAxis(title+" (log scale)", shortest, longest, 4, brief)
	}
	return durationsBetween(title, 0.9*shortest, longest, 6)
}

// logAxis spans whole powers of ten. Zero stands at its foot.
func logAxis(title string, lowest, highest, steps float64, label func(float64) string) axis {
	from := math.Floor(math.Log10(lowest))
	to := max(math.Ceil(math.Log10(highest)), from+1)
	a := axis{Title: title, place: func(v float64) float64 { return max(100*(math.Log10(v)-from)/(to-from), 0) }}
	for power := from; power <= to; power += math.Ceil((to - from) / steps) {
		v := math.Pow(10, power)
		a.mark(v, label(v))
		if to-from <= 3 && power < to {
			a.mark(3*v, label(3*v))
		}
	}
	return a
}

// percentileAxis places the share p at -log10(1-p), so that each further nine takes equal room.
func percentileAxis(nines int) axis {
	a := axis{Title: "percentile (%)", place: func(v float64) float64 { return 100 * v / float64(nines) }}
	for n := range nines + 1 {
		a.mark(float64(n), strconv.FormatFloat(percentileAt(float64(n)), 'f', max(n-2, 0), 64))
	}
	return a
}

func percentileAt(nines float64) float64 { return 100 - 100*math.Pow(10, -nines) }

// roundStep returns the least of 1, 2 and 5 times a power of ten that reaches v.
func roundStep(v float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(v)))
	for _, times := range []float64{1, 2, 5} {
		if times*power >= v*0.9999 {
			return times * power
		}
	}
	return 10 * power
}

func significant(v float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64) // it parses what it printed
	return rounded
}

// number formats three digits, and thousands by their prefix.
func number(v float64) string {
	v, suffix := significant(v, 3), ""
	for _, next := range []string{"k", "M", "G", "T", "P", "E"} {
		if v >= 1000 {
			v, suffix = v/1000, next
		}
	}
	return strconv.FormatFloat(significant(v, 3), 'f', -1, 64) + suffix
}

type timeUnit struct {
	name string
	size time.Duration
	from float64 // how many make it the unit to use
}

func unitFor(ns float64) timeUnit {
	for _, u := range []timeUnit{
		{"days", 24 * time.Hour, 4}, {"h", time.Hour, 3}, {"min", time.Minute, 3},
		{"s", time.Second, 1}, {"ms", time.Millisecond, 1}, {"µs", time.Microsecond, 1},
	} {
		if ns >= u.from*float64(u.size) {
			return u
		}
	}
	return timeUnit{"ns", time.Nanosecond, 0}
}

// brief formats nanoseconds in one unit, to fit a narrow cell.
func brief(ns float64) string {
	if ns = significant(ns, 3); ns == 0 {
		return "0\u00a0ms"
	}
	unit := unitFor(ns)
	return number(ns/float64(unit.size)) + "\u00a0" + unit.name
}
