package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/reseq/reseq/engine"
)

const (
	year2001       = engine.Time(1e18) // roughly, since 1970
	plausibleDelay = 24 * time.Hour
	passOverOrigin = "to pass over the column, add --origin none"
)

// rowTimes gives a row its arrival and its origin.
type rowTimes struct {
	arrival, origin *timeColumn // nil if absent
	period          time.Duration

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
		return fmt.Errorf("--period is for a trace with no times, and this one has %s; to pass over it, add --arrival none", t.arrival.name)
	case t.arrival == nil && o.Origin != "" && o.Origin != "none":
		return errors.New("--origin says nothing beside the arrivals that --period makes up; to take those times as arrivals, use --arrival")
	case t.arrival == nil:
		return nil
	}
	if t.origin, err = findTimeColumn(originRole(o), h, o.TimeUnit); err != nil {
		return err
	}
	t.originInDoubt = t.origin != nil && o.Origin == "" && !t.origin.namesUnit
	if o.TimeUnit != "" && unitDigits[o.TimeUnit] != unitDigits[t.arrival.unit] && (t.origin == nil || t.origin.namesUnit) {
		return fmt.Errorf("--time-unit is %s, but the name %s says %s; leave the flag out, or rename the column", o.TimeUnit, t.arrival.name, t.arrival.unit)
	}
	return nil
}

// parseTimes reads the row that has n rows before it. With an error it returns the column at fault, or -1.
func (t *rowTimes) parseTimes(cells []string, n int, numbers *numbers, row *Row) (column int, err error) {
	if t.arrival == nil {
		if int64(n) > math.MaxInt64/int64(t.period) {
			return -1, errors.New("at this --period the trace would last more than 292 years")
		}
		row.Arrival = engine.Time(n) * engine.Time(t.period)
	} else if row.Arrival, err = t.arrival.parse(cell(cells, t.arrival.index), numbers); err != nil {
		return t.arrival.index, err
	}
	row.Origin = row.Arrival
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
		return column, fmt.Errorf("%w; %s", err, passOverOrigin)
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
		t.notes = append(t.notes, fmt.Sprintf("column %s is passed over, as %s in it %v", t.origin.name, quote(text), err))
		t.origin = nil
		return arrival, nil
	case err == nil && arrival.Sub(origin).Abs() > plausibleDelay:
		t.notes = append(t.notes, fmt.Sprintf("%s in column %s is more than a day from its arrival; check its unit and its clock, or, %s", quote(text), t.origin.name, passOverOrigin))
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
