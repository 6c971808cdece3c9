package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/reseq/reseq/trace/internal/number"
	"github.com/reseq/reseq/trace/internal/text"
)

// rangeColumn says how many positions each row covers.
type rangeColumn struct {
	index  int  // -1 if absent
	isLast bool // it has the last position, in place of a count
	wrap   int  // bits, or zero
}

func findRangeColumn(h header, position int, o Options) (c rangeColumn, err error) {
	c = rangeColumn{isLast: o.Last != "", wrap: o.Wrap}
	if c.index, err = (role{name: c.flag(), given: cmp.Or(o.Last, o.Count)}).find(h, false); err == nil && c.index == position {
		err = fmt.Errorf("--%s names %s, which is the column of positions", c.flag(), text.Quote(h.names[position]))
	}
	return c, err
}

func (c rangeColumn) flag() string {
	if c.isLast {
		return "last"
	}
	return "count"
}

// parse returns the count of the row at pos, which is 0 for a heartbeat.
func (c rangeColumn) parse(cell string, pos uint64, numbers *number.Parser) (uint64, error) {
	n, err := numbers.Parse(cell, 0)
	switch {
	case err != nil:
		return 0, err
	case n.IsRounded:
		return 0, errors.New("is not a whole number")
	case c.isLast && n.IsNegative && n.Value == 1 && pos == 0:
		return 0, nil
	case n.IsNegative && n.Value != 0:
		return 0, errors.New("is negative")
	}
	return c.count(n.Value, pos)
}

func (c rangeColumn) count(value, pos uint64) (uint64, error) {
	count := value
	if c.isLast {
		count = value - pos + 1
	}
	switch {
	case c.wrap != 0 && c.isLast && value>>c.wrap != 0:
		return 0, fmt.Errorf("does not fit the %d bits of --wrap", c.wrap)
	case c.wrap != 0:
		if c.isLast {
			count %= 1 << c.wrap
		}
		if count>>(c.wrap-1) != 0 {
			return 0, fmt.Errorf("makes the row cover half of a counter of %d bits or more, which cannot be unwrapped", c.wrap)
		}
	case c.isLast && value < pos && count != 0:
		return 0, fmt.Errorf("is below the row's position, %d; if the counter wraps, add --wrap", pos)
	case c.isLast && value == math.MaxUint64 || count > math.MaxUint64-pos:
		return 0, errors.New("takes the row past the highest position, 2^64-2")
	}
	return count, nil
}

// sessionEndCount is the count with which MoldUDP64 ends a session. Such a packet announces the next position, as a heartbeat does.
const sessionEndCount = 0xFFFF

// endSessions makes heartbeats of the rows with that count, unless other rows show that it means what it says, as in a stream of bytes.
func (t *Trace) endSessions() {
	var rows []uint32
	ends := map[place]bool{} // of those rows, as ranges
	for i := range uint32(t.len) {
		switch count := t.count.at(i); {
		case count == sessionEndCount:
			rows = append(rows, i)
			ends[place{t.key.at(i), t.pos.at(i) + count}] = true
		case count > sessionEndCount/2: // a packet of MoldUDP64 takes two bytes or more for each message
			return
		}
	}
	if rows == nil {
		return
	}
	for i := range uint32(t.len) {
		if ends[place{t.key.at(i), t.pos.at(i)}] {
			return
		}
	}
	for _, i := range rows {
		t.count.set(int(i), 0)
		t.size.set(int(i), 0)
	}
	t.notef("the count %d ends a session of MoldUDP64, so it is read as a heartbeat, in %s", sessionEndCount, text.Counted(len(rows), "row"))
}
