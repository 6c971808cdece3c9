package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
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
		err = fmt.Errorf("--%s names %s, which is the column of positions", c.flag(), quote(h.names[position]))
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
func (c rangeColumn) parse(text string, pos uint64, numbers *numbers) (uint64, error) {
	n, err := numbers.parse(text, 0)
	switch {
	case err != nil:
		return 0, err
	case n.rounded:
		return 0, errors.New("is not a whole number")
	case c.isLast && n.negative && n.value == 1 && pos == 0:
		return 0, nil
	case n.negative && n.value != 0:
		return 0, errors.New("is negative")
	}
	return c.count(n.value, pos)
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

// sessionEnd watches for the count with which MoldUDP64 ends a session. That row is not a
// range, but a byte stream may have a real range of that length.
type sessionEnd struct {
	line     int    // of the first row with that count, or zero
	end      uint64 // of that row, as a range
	isRanged bool   // other rows show that the count means what it says
}

const sessionEndCount = 0xFFFF

func (s *sessionEnd) add(row Message, line int) {
	if row.Count == sessionEndCount && s.line == 0 {
		s.line, s.end = line, row.Pos+row.Count
	}
	// A packet of MoldUDP64 takes two bytes or more for each message.
	isTooLong := row.Count != sessionEndCount && row.Count > sessionEndCount/2
	s.isRanged = s.isRanged || isTooLong || s.line != 0 && row.Pos == s.end
}
