package trace

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

var timeWords = []string{"time", "timestamp", "ts", "datetime", "date", "at", "epoch", "clock"}

// timeHint looks for positions that are times. Their size does not show it, because a counter may
// start at a clock reading. But a counter goes up by one, and times leave holes or come in ties.
type timeHint struct {
	rows     []place
	arrivals []float64
}

func (h *timeHint) add(row Message) {
	if len(h.rows) < hintRows {
		h.rows, h.arrivals = append(h.rows, place{row.Key, row.Pos}), append(h.arrivals, float64(row.Arrival))
	}
}

// warning returns "" if the column seems to hold positions.
func (h *timeHint) warning(column string, hasArrivals bool) string {
	var positions []uint64
	distinct := map[place]bool{}
	for _, row := range h.rows {
		positions, distinct[row] = append(positions, row.pos), true
	}
	slices.Sort(positions)
	positions = slices.Compact(positions)
	if len(h.rows) < 4 {
		return ""
	}
	jumps := 0
	for i := 1; i < len(positions); i++ {
		if positions[i]-positions[i-1] > 1 {
			jumps++
		}
	}
	holes, ties := float64(jumps)/float64(max(len(positions)-1, 1)), 1-float64(len(distinct))/float64(len(h.rows))
	unit := unitSince1970(strconv.FormatUint(positions[len(positions)/2], 10))
	span := float64(positions[len(positions)-1] - positions[0])
	keepsTime := func(digits int, tolerance float64) bool {
		elapsed := (slices.Max(h.arrivals) - slices.Min(h.arrivals)) / math.Pow10(digits)
		return hasArrivals && math.Abs(elapsed-span) <= tolerance*span+1
	}
	_, namedUnit := splitUnit(column)
	isSparse, isTimes := holes > 0.75, false
	switch {
	case namedUnit != "" || slices.ContainsFunc(words(column), func(word string) bool { return slices.Contains(timeWords, word) }):
		isTimes = isSparse || ties > 0.7 || unit != "" && holes+ties > 0.1
	case unit == "":
		isTimes = isSparse && len(positions) >= 20 && slices.ContainsFunc([]int{0, 3, 6, 9}, func(digits int) bool { return keepsTime(digits, 0.02) })
	case keepsTime(unitDigits[unit], 0.25):
		isTimes = isSparse || ties > 0.55 || ties > 0.1 && holes > 0.1
	default: // a 32-bit count of bytes can have the size of a time in seconds
		isTimes = isSparse && (unit != "s" || !hasArrivals) || ties > 0.7 && !hasArrivals
	}
	if !isTimes {
		return ""
	}
	return fmt.Sprintf("warning: column %s seems to hold times; as positions, equal times are duplicates and those between are lost, so use --time %[1]s", quote(column))
}
