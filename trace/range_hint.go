package trace

import (
	"slices"
	"strconv"
)

// Only this much of a file is searched for a column of ranges.
const hintRows, hintColumns = 1000, 64

// rangeHint looks for a column that the user should have named with --count or --last.
// It goes by the values, because such columns have all kinds of names, such as "u".
type rangeHint struct {
	columns []wholeColumn
	rows    []place
}

// wholeColumn has held nothing but whole numbers.
type wholeColumn struct {
	index  int
	values []uint64
}

type place struct {
	key uint32
	pos uint64
}

func newRangeHint(columns int, used []int) (h rangeHint) {
	for index := range min(columns, hintColumns) {
		if !slices.Contains(used, index) {
			h.columns = append(h.columns, wholeColumn{index: index})
		}
	}
	return h
}

// wanted returns the columns whose cells the next call of add will read.
func (h *rangeHint) wanted() []wholeColumn {
	if len(h.rows) == hintRows {
		return nil
	}
	return h.columns
}

func (h *rangeHint) add(cells []string, row Message) {
	if len(h.wanted()) == 0 {
		return
	}
	h.rows = append(h.rows, place{row.Key, row.Pos})
	kept := h.columns[:0]
	for _, c := range h.columns {
		if value, err := strconv.ParseUint(cell(cells, c.index), 10, 64); err == nil {
			kept = append(kept, wholeColumn{c.index, append(c.values, value)})
		}
	}
	h.columns = kept
}

// find returns the first column that explains the steps between the positions.
func (h *rangeHint) find(header []string, wrap int) (rangeColumn, bool) {
	for _, c := range h.columns {
		leastEvidence := 3
		if slices.Contains(words(header[c.index]), "count") {
			leastEvidence = 1
		}
		for _, isLast := range []bool{false, true} {
			if column := (rangeColumn{c.index, isLast, wrap}); h.explainsSteps(column, c.values, leastEvidence) {
				return column, true
			}
		}
	}
	return rangeColumn{}, false
}

// explainsSteps reports whether most rows that would not cover one position end where another row starts.
func (h *rangeHint) explainsSteps(column rangeColumn, values []uint64, leastEvidence int) bool {
	var unusual, explained, messages int
	starts, following := map[place]bool{}, map[uint32]uint64{}
	for _, row := range h.rows {
		starts[row] = true
	}
	for i, row := range slices.Backward(h.rows) {
		count, err := column.count(values[i], row.pos)
		if err == nil && count > 0 {
			messages++
		}
		next, hasNext := following[row.key]
		following[row.key] = row.pos
		if err == nil && count == 1 || !hasNext {
			continue
		}
		unusual++
		end := place{row.key, row.pos + count}
		if err == nil && (next == end.pos || count > 1 && starts[end] && !starts[place{row.key, row.pos + 1}]) {
			explained++
		}
	}
	return messages > 0 && explained >= leastEvidence && 2*explained > unusual
}
