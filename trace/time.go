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

// unitDigits gives each unit of time as a power of ten nanoseconds.
var unitDigits = map[string]int{
	"s": 9, "sec": 9, "secs": 9, "seconds": 9,
	"ms": 6, "msec": 6, "millis": 6, "milliseconds": 6,
	"us": 3, "µs": 3, "μs": 3, "usec": 3, "micros": 3, "microseconds": 3,
	"ns": 0, "nsec": 0, "nanos": 0, "nanoseconds": 0,
}

// Parsing accepts a fraction after the seconds, with a point or a comma. A date
// with no zone is read as UTC, which keeps the differences between rows.
var dateLayouts = func() (layouts []string) {
	for _, date := range []string{"2006-01-02T", "2006-01-02 ", "2006/01/02 ", "2.1.2006 "} {
		for _, zone := range []string{"Z07:00", "", "Z0700", "Z07", " Z07:00", " Z0700", " -0700 MST", " UTC"} {
			layouts = append(layouts, date+"15:04:05"+zone)
		}
	}
	return layouts
}()

var errDate = errors.New("is neither a number nor a date and time like 2025-03-31 14:05:09.250")

// timeColumn reads times that are all numbers or all dates.
type timeColumn struct {
	index     int
	name      string // quoted
	unit      string // "" if unknown
	namesUnit bool
	fallback  string // the unit if nothing else shows one
	inferred  bool   // from the size of the first number

	mayGuess, isGuessed bool // mere order needs no unit

	// What the rows so far were: numbers scaled by digits, or dates, lately in layout.
	isNumeric bool
	digits    int
	layout    string
	zones     namedZones
}

func checkUnit(unit string) error {
	if _, known := unitDigits[unit]; unit != "" && !known {
		return fmt.Errorf("--time-unit is %s; use s, ms, us or ns", quote(unit))
	}
	return nil
}

func findTimeColumn(r role, h header, givenUnit string) (*timeColumn, error) {
	if err := checkUnit(givenUnit); err != nil {
		return nil, err
	}
	index, err := r.find(h, false)
	if index < 0 || err != nil {
		return nil, err
	}
	return newTimeColumn(h, index, givenUnit), nil
}

func newTimeColumn(h header, index int, givenUnit string) *timeColumn {
	_, namedUnit := splitUnit(h.names[index])
	return &timeColumn{index: index, name: quote(h.names[index]), unit: cmp.Or(namedUnit, givenUnit), namesUnit: namedUnit != ""}
}

func (c *timeColumn) parse(text string, numbers *numbers) (engine.Time, error) {
	if !c.isNumeric && (c.layout != "" || c.zones.hasFirst || strings.ContainsAny(text, ":/")) {
		return c.parseDate(text)
	}
	if !c.isNumeric {
		if _, err := numbers.parse(text, 0); err != nil && c.mayGuess { // a stream goes on after a bad line, which must settle nothing
			return 0, err
		}
		c.settleUnit(text)
	}
	n, err := numbers.parse(text, c.digits)
	switch {
	case errors.Is(err, errTooLarge) || n.value > math.MaxInt64:
		return 0, fmt.Errorf("is more than 292 years in %s; check its unit", cmp.Or(c.unit, "ns"))
	case err != nil:
		return 0, err
	case c.unit == "":
		return 0, errors.New("has no unit; give it with --time-unit s, ms, us or ns")
	case n.negative:
		return -engine.Time(n.value), nil
	}
	return engine.Time(n.value), nil
}

func (c *timeColumn) settleUnit(first string) {
	if c.unit == "" {
		c.unit = cmp.Or(unitSince1970(first), c.fallback)
		c.inferred = c.unit != c.fallback
	}
	if c.unit == "" && c.mayGuess { // milliseconds leave room for 12 digits and 6 decimals
		c.unit, c.isGuessed = "ms", true
		if whole, _, _ := strings.Cut(first, "."); len(whole) > 12 {
			c.unit = "ns"
		}
	}
	c.isNumeric, c.digits = true, unitDigits[c.unit]
}

// unitSince1970 returns the unit in which a number is a date from 2001 to 2065, if there is one.
func unitSince1970(text string) string {
	whole, _, _ := strings.Cut(strings.Replace(text, ",", ".", 1), ".")
	if !allDigits(whole) || whole < "1" || whole >= "3" {
		return ""
	}
	return map[int]string{10: "s", 13: "ms", 16: "us", 19: "ns"}[len(whole)]
}

func (c *timeColumn) parseDate(text string) (engine.Time, error) {
	text = strings.ToUpper(text)
	parse := c.parseByLayout
	if text != "" && !isDigit(text[0]) {
		parse = c.zones.parse
	}
	date, err := parse(text)
	if err != nil {
		return 0, err
	}
	if year := date.Year(); year < 1678 || year > 2261 {
		return 0, errors.New("is not between the years 1678 and 2261")
	}
	return engine.Time(date.UnixNano()), nil
}

func (c *timeColumn) parseByLayout(text string) (time.Time, error) {
	if date, err := time.Parse(c.layout, text); err == nil {
		return date, nil
	}
	for _, layout := range dateLayouts {
		if date, err := time.Parse(layout, text); err == nil {
			c.layout = layout
			return date, nil
		}
	}
	return time.Time{}, errDate
}

func isDate(text string) bool {
	_, err := new(timeColumn).parseDate(text)
	return err == nil
}

func (c *timeColumn) describe() string {
	switch {
	case c.zones.isUnknown:
		return c.name + " as dates, taking the zone " + quote(c.zones.first) + " for UTC"
	case c.layout != "" || c.zones.hasFirst:
		return c.name + " as dates"
	case c.inferred:
		return c.name + " in " + c.unit + " since 1970, by its size"
	case c.isGuessed:
		return c.name + " as numbers with no unit"
	case c.isNumeric:
		return c.name + " in " + c.unit
	default:
		return c.name
	}
}
