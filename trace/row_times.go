package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/reseq/reseq/engine"
)

const (
	year2001       = engine.Time(1e18) // roughly, since 1970
	plausibleDelay = 24 * time.Hour
	ignoreOrigin   = "to ignore the column, add --origin none"
)

// rowTimes gives a row its arrival and its origin.
type rowTimes struct {
	arrival, origin *timeColumn // nil if absent
	event           *timeColumn // in place of origin, if the order is by time
	period          time.Duration
	highest         engine.Time // of the event times

	// A column that is merely called origin may hold places.
	originInDoubt, originSeen bool
	notes                     []string
}

func (t *rowTimes) findTimes(h header, o Options) (err error) {
	t.period = o.Period
	if t.arrival, err = findTimeColumn(arrivalRole(o), h, o.TimeUnit); err != nil {
		return err
	}
	switch {
	case t.arrival == nil && t.period <= 0:
		return fmt.Errorf("no arrival column among %s; name it with --arrival, or space the rows with --period", list(h.names))
	case t.arrival != nil && t.period > 0:
		return t.periodError()
	case t.arrival == nil && o.Origin != "" && o.Origin != "none":
		return errors.New("--origin cannot be compared with the arrival times that --period makes up; to take those times as arrivals, use --arrival")
	case t.arrival == nil:
		return nil
	}
	if t.origin, err = findTimeColumn(originRole(o), h, o.TimeUnit); err != nil {
		return err
	}
	t.originInDoubt = t.origin != nil && o.Origin == "" && !t.origin.namesUnit
	return checkUnitIsUsed(o.TimeUnit, t.arrival, t.origin)
}

// findEventTimes is findTimes for an order by the times in a column, where arrivals are optional.
func (t *rowTimes) findEventTimes(h header, column int, o Options) (err error) {
	t.period, t.event = o.Period, newTimeColumn(h, column, o.TimeUnit)
	if o.isStream {
		t.event.mayGuess = true
		return checkUnitIsUsed(o.TimeUnit, t.event, nil)
	}
	if o.Arrival != "" && slices.Equal(arrivalRole(o).candidates(h), []int{column}) {
		return fmt.Errorf("--time and --arrival both name %s; without --arrival, the rows arrive in their order", t.event.name)
	}
	if o.Arrival == "" {
		h = h.without(column)
	}
	switch t.arrival, err = findTimeColumn(arrivalRole(o), h, o.TimeUnit); {
	case err != nil:
		return err
	case t.arrival != nil && t.period > 0:
		return t.periodError()
	case t.arrival != nil:
		t.arrival.fallback, t.event.fallback = t.event.unit, t.arrival.unit
	case t.period > 0:
		t.notes = append(t.notes, "there is no arrival column, so the rows arrive in their order")
	default:
		t.notes = append(t.notes, "there is no arrival column, so the rows arrive in their order, each at the highest event time so far")
	}
	return checkUnitIsUsed(o.TimeUnit, t.event, t.arrival)
}

func (t *rowTimes) periodError() error {
	return fmt.Errorf("--period is for a trace with no times, and this one has %s; to ignore it, add --arrival none", t.arrival.name)
}

// checkUnitIsUsed refuses a --time-unit that the names of the columns overrule. The second may be nil.
func checkUnitIsUsed(unit string, first, second *timeColumn) error {
	if unit != "" && unitDigits[unit] != unitDigits[first.unit] && (second == nil || second.namesUnit) {
		return fmt.Errorf("--time-unit is %s, but the name %s says %s; leave the flag out, or rename the column", unit, first.name, first.unit)
	}
	return nil
}

// parseTimes reads the row that has n rows before it. With an error it returns the column at fault, or -1.
func (t *rowTimes) parseTimes(cells []string, n int, numbers *numbers, row *Message) (column int, err error) {
	if t.arrival == nil && t.period <= 0 {
		if n == 0 || row.Origin > t.highest {
			t.highest = row.Origin
		}
		row.Arrival = t.highest
	} else if t.arrival == nil {
		if int64(n) > math.MaxInt64/int64(t.period) {
			return -1, errors.New("at this --period the trace would last more than 292 years")
		}
		row.Arrival = engine.Time(n) * engine.Time(t.period)
	} else if row.Arrival, err = t.arrival.parse(cell(cells, t.arrival.index), numbers); err != nil {
		return t.arrival.index, err
	}
	if t.event == nil {
		row.Origin = row.Arrival
	}
	if t.origin == nil {
		return 0, nil
	}
	column = t.origin.index
	switch text := cell(cells, column); {
	case isUnknown(text):
	case t.originSeen:
		row.Origin, err = t.origin.parse(text, numbers)
	default:
		row.Origin, err = t.parseFirstOrigin(text, numbers, row.Arrival)
	}
	if err != nil {
		return column, fmt.Errorf("%w; %s", err, ignoreOrigin)
	}
	return 0, nil
}

// parseFirstOrigin settles the column's unit, and whether it holds times at all.
func (t *rowTimes) parseFirstOrigin(text string, numbers *numbers, arrival engine.Time) (engine.Time, error) {
	t.originSeen, t.origin.fallback = true, t.arrival.unit
	if arrival < year2001 { // beside such arrivals, a number's size shows no unit
		t.origin.unit = cmp.Or(t.origin.unit, t.arrival.unit)
	}
	origin, err := t.origin.parse(text, numbers)
	switch {
	case err != nil && t.originInDoubt:
		t.notes = append(t.notes, fmt.Sprintf("column %s is ignored, as %s in it %v", t.origin.name, quote(text), err))
		t.origin = nil
		return arrival, nil
	case err == nil && arrival.Sub(origin).Abs() > plausibleDelay:
		t.notes = append(t.notes, fmt.Sprintf("%s in column %s is more than a day from its arrival; check its unit and its clock, or, %s", quote(text), t.origin.name, ignoreOrigin))
	}
	return origin, err
}

func isUnknown(cell string) bool {
	if cell != "" && isDigit(cell[0]) {
		return false
	}
	switch strings.ToLower(cell) {
	case "", "-", "na", "n/a", "#n/a", "nan", "null", "none", `\n`:
		return true
	}
	return false
}
