package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reseq/reseq/trace/internal/text"
)

// wholeColumn has held nothing but whole numbers.
type wholeColumn struct {
	index  int
	values []uint64
}

type place struct {
	key uint32
	pos uint64
}

// otherColumns returns those that are searched for ranges.
func otherColumns(count int, used []int) (others []wholeColumn) {
	const searched = 64
	for index := range min(count, searched) {
		if !slices.Contains(used, index) {
			others = append(others, wholeColumn{index: index})
		}
	}
	return others
}

// keepWholes adds a row's values to the columns, and removes those that have no whole number in it.
func keepWholes(columns []wholeColumn, cells []string) []wholeColumn {
	kept := columns[:0]
	for _, c := range columns {
		if value, err := strconv.ParseUint(cell(cells, c.index), 10, 64); err == nil {
			kept = append(kept, wholeColumn{c.index, append(c.values, value)})
		}
	}
	return kept
}

// rangeFit says how well a column explains the steps between the positions.
type rangeFit struct {
	column    rangeColumn
	isCertain bool
}

// findRanges looks for a column that the user could have named with --count or --last, and prefers one that is certain.
// It goes by the values, because such columns have all kinds of names, such as "u".
func (s *sample) findRanges() (best rangeFit, found bool) {
	parser := s.rows.parser
	starts := map[place]bool{}
	for row := range s.Rows() {
		starts[place{row.Key, row.Pos}] = true
	}
	for _, c := range s.wholes {
		isNamedCount := slices.Contains(text.Words(parser.header[c.index]), "count")
		for _, isLast := range []bool{false, true} {
			column := rangeColumn{c.index, isLast, parser.ranges.wrap}
			e := s.explainSteps(column, c.values, starts)
			explained := e.ranges + e.heartbeats
			if e.messages == 0 || 2*explained <= e.unusual || explained < 3 && !isNamedCount {
				continue
			}
			// Heartbeats alone prove little, as a flag that marks the second of two copies would pass for them.
			if isNamedCount || e.ranges > 0 && 4*explained >= 3*e.unusual {
				return rangeFit{column, true}, true
			}
			if !found {
				best, found = rangeFit{column, false}, true
			}
		}
	}
	return best, found
}

// explanation counts the rows of a sample, if a column is taken for their ranges.
type explanation struct {
	messages int
	unusual  int // those that would not cover one position, and that have a row of their key after them
	// Of the unusual ones, those that end where another row starts.
	ranges, heartbeats int
}

func (s *sample) explainSteps(column rangeColumn, values []uint64, starts map[place]bool) (e explanation) {
	following := map[uint32]uint64{}
	for i, value := range slices.Backward(values) {
		row := place{s.key.at(uint32(i)), s.pos.at(uint32(i))}
		count, err := column.count(value, row.pos)
		if err == nil && count > 0 {
			e.messages++
		}
		next, hasNext := following[row.key]
		following[row.key] = row.pos
		if err == nil && count == 1 || !hasNext {
			continue
		}
		e.unusual++
		end := place{row.key, row.pos + count}
		switch {
		case err != nil:
		case next == row.pos && (count == 0 || count == sessionEndCount):
			e.heartbeats++
		case next == end.pos || count > 1 && starts[end] && !starts[place{row.key, row.pos + 1}]:
			e.ranges++
		}
	}
	return e
}

// applyRanges names the column in the options. The mere order of rows is the same without it.
func (p *plan) applyRanges(fit rangeFit) error {
	name, flag := strings.TrimSpace(p.header.names[fit.column.index]), fit.column.flag()
	switch {
	case p.options.OrderOnly:
		return nil
	case !fit.isCertain:
		return text.AtLine(p.line, fmt.Errorf("column %s fits some of the steps between the positions; "+
			"if rows are ranges or heartbeats, add --%s %[1]s, and otherwise --count none", text.Quote(name), flag))
	case fit.column.isLast:
		p.options.Last = name
	default:
		p.options.Count = name
	}
	p.notef("column %s fits the steps between the positions, so it is read as with --%s; if it is not that, add --count none", text.Quote(name), flag)
	return nil
}
