package trace

import (
	"math"
	"slices"
	"strconv"

	"github.com/reseq/reseq/trace/internal/number"
	"github.com/reseq/reseq/trace/internal/text"
)

var timeWords = []string{"time", "timestamp", "ts", "datetime", "date", "at", "epoch", "clock"}

// holdsTimes reports whether the positions, from a column of this name, are times. Their size does not show it, because
// a counter may start at a clock reading. But a counter goes up by one, and times leave holes or come in ties.
func (t *Trace) holdsTimes(column string) bool {
	if t.len < 4 {
		return false
	}
	var positions []uint64
	var arrivals []float64
	distinct := map[place]bool{}
	for row := range t.Rows() {
		positions = append(positions, row.Pos)
		arrivals = append(arrivals, float64(row.Arrival))
		distinct[place{row.Key, row.Pos}] = true
	}
	slices.Sort(positions)
	positions = slices.Compact(positions)
	jumps := 0
	for i := 1; i < len(positions); i++ {
		if positions[i]-positions[i-1] > 1 {
			jumps++
		}
	}
	holes, ties := float64(jumps)/float64(max(len(positions)-1, 1)), 1-float64(len(distinct))/float64(t.len)
	unit := number.UnitSince1970(strconv.FormatUint(positions[len(positions)/2], 10))
	span := float64(positions[len(positions)-1] - positions[0])
	keepsTime := func(digits int, tolerance float64) bool {
		elapsed := (slices.Max(arrivals) - slices.Min(arrivals)) / math.Pow10(digits)
		return t.HasArrivals && math.Abs(elapsed-span) <= tolerance*span+1
	}
	_, namedUnit := splitUnit(column)
	isSparse := holes > 0.75
	switch {
	case namedUnit != "" || slices.ContainsFunc(text.Words(column), func(word string) bool { return slices.Contains(timeWords, word) }):
		return isSparse || ties > 0.7 || unit != "" && holes+ties > 0.1
	case unit == "":
		return isSparse && len(positions) >= 20 && slices.ContainsFunc([]int{0, 3, 6, 9}, func(digits int) bool { return keepsTime(digits, 0.02) })
	case keepsTime(number.UnitDigits[unit], 0.25):
		return isSparse || ties > 0.55 || ties > 0.1 && holes > 0.1
	default: // a 32-bit count of bytes can have the size of a time in seconds
		return isSparse && (unit != "s" || !t.HasArrivals) || ties > 0.7 && !t.HasArrivals
	}
}

func (t *Trace) repeatsPositions() bool {
	distinct := map[place]bool{}
	for row := range t.Rows() {
		distinct[place{row.Key, row.Pos}] = true
	}
	return len(distinct) < t.len
}
