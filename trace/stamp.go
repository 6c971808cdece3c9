package trace

import (
	"strings"
	"time"

	"github.com/reseq/reseq/engine"
)

const (
	monthNames = "JanFebMarAprMayJunJulAugSepOctNovDec"
	dayNames   = "MonTueWedThuFriSatSun"
	oneDay     = 24 * time.Hour
)

// stamps reads the dates and times with which the lines of a log start. Package time
// cannot, as it must be told where a time ends, and it would be most of the cost of a line.
type stamps struct {
	near    time.Time // a date with no year is the one nearest to this
	started bool

	// In a log of times with no date, each is the one nearest to the line before.
	hasNoDates, hasNoYears bool
	latest                 engine.Time

	date     date // of the latest line
	midnight engine.Time
	length   int // of the text up to the end of the latest time
}

// stampsBefore takes a date with no year for one of the year before end.
func stampsBefore(end time.Time) stamps {
	return stamps{near: end.Add(-181 * oneDay)} // half a year, less a day for time zones
}

// date has no year or no month where they are 0.
type date struct{ year, month, day int }

func (s *stamps) parse(line string) (engine.Time, bool) {
	c, d := cursor{text: line}, date{}
	if !isDigit(c.peek()) {
		c.skipOpening()
	}
	hasDate := c.date(&d)
	clock, ok := c.clock()
	if !ok || s.started && hasDate == s.hasNoDates {
		return 0, false
	}
	if !hasDate {
		at := engine.Time(clock)
		if s.started {
			at = at.Add(s.latest.Sub(at).Round(oneDay))
		}
		s.started, s.hasNoDates, s.latest, s.length = true, true, at, c.at
		return at, true
	}
	if (d != s.date || !s.started) && !s.setDate(d) {
		return 0, false
	}
	offset := c.zone()
	s.length = c.at
	return s.midnight + engine.Time(clock-offset), true
}

// cutTime returns the time that starts a text as a cell would hold it, or "", and the words after it.
func (s *stamps) cutTime(text string) (at, words string) {
	words = strings.TrimPrefix(text, "\ufeff")
	if t, isDated := s.parse(words); isDated {
		at, words = time.Unix(0, int64(t)).UTC().Format(time.RFC3339Nano), strings.TrimPrefix(words[s.length:], "Z")
	} else if at = leadingNumber(words, '.'); at != "" {
		_, words, _ = strings.Cut(words, at)
	}
	return at, strings.Trim(words, " \t:,;|-]\"")
}

func (s *stamps) setDate(d date) bool {
	on := func(year int) time.Time { return time.Date(year, time.Month(d.month), d.day, 0, 0, 0, 0, time.UTC) }
	midnight := on(d.year)
	if d.year == 0 {
		midnight = on(s.near.Year() - 1)
		for year := s.near.Year(); year <= s.near.Year()+1; year++ {
			if on(year).Sub(s.near).Abs() < midnight.Sub(s.near).Abs() {
				midnight = on(year)
			}
		}
	}
	if d.month < 1 || d.month > 12 || d.day < 1 || d.day > 31 || midnight.Year() < 1678 || midnight.Year() > 2261 {
		return false
	}
	s.date, s.midnight, s.near = d, engine.Time(midnight.UnixNano()), midnight
	s.started, s.hasNoYears = true, s.hasNoYears || d.year == 0
	return true
}

// skipOpening passes a bracket, a syslog priority, or the name that logfmt gives a time.
func (c *cursor) skipOpening() {
	c.text = strings.TrimPrefix(c.text, "\ufeff")
	if c.skip('<') && c.skipDigits() && c.skip('>') && strings.HasPrefix(c.text[c.at:], "1 ") {
		c.at += 2
	}
	if name, _, found := strings.Cut(c.text[:min(len(c.text), len("timestamp="))], "="); found && (name == "time" || name == "ts" || name == "t" || name == "timestamp") {
		c.at = len(name) + 1
	}
	_ = c.skip('[') || c.skip('"')
}

// date reads a date and what separates it from the time of day, or else stays where it is.
func (c *cursor) date(d *date) bool {
	from := c.at
	again := func() bool { c.at, *d = from, date{}; return true }
	var weekday int
	switch {
	case c.number(&d.year, 4, 4) && (c.skip('-') || c.skip('/')) && c.number(&d.month, 2, 2) && (c.skip('-') || c.skip('/')) &&
		c.number(&d.day, 2, 2) && (c.skip('T') || c.skip(' ') || c.skip('t')) && d.year > 0:
	case again() && c.number(&d.day, 1, 2) && c.skip('.') && c.number(&d.month, 1, 2) && c.skip('.') && c.number(&d.year, 4, 4) && c.skip(' '):
	case again() && c.number(&d.day, 2, 2) && (c.skip('/') || c.skip('-')) && c.name(&d.month, monthNames) && (c.skip('/') || c.skip('-')) &&
		c.number(&d.year, 4, 4) && (c.skip(':') || c.skip(' ')): // web servers
	case again() && c.name(&weekday, dayNames) && c.skip(' ') && c.monthAndDay(d) && c.yearAfterClock(d): // ctime
	case again() && c.monthAndDay(d): // syslog
	case again() && c.severity() && c.number(&d.month, 2, 2) && c.number(&d.day, 2, 2) && c.skip(' '): // klog
	case again() && c.severity() && c.number(&d.year, 4, 4) && c.number(&d.month, 2, 2) && c.number(&d.day, 2, 2) && c.skip(' '): // glog
	default:
		return !again()
	}
	return true
}

func (c *cursor) severity() bool { return c.skip('I') || c.skip('W') || c.skip('E') || c.skip('F') }

func (c *cursor) monthAndDay(d *date) bool {
	if !c.name(&d.month, monthNames) || !c.skip(' ') {
		return false
	}
	c.skip(' ')
	return c.number(&d.day, 1, 2) && c.skip(' ')
}

func (c *cursor) yearAfterClock(d *date) bool {
	ahead := *c
	_, ok := ahead.clock()
	return ok && ahead.skip(' ') && ahead.number(&d.year, 4, 4)
}

// clock reads a time of day, with any fraction.
func (c *cursor) clock() (time.Duration, bool) {
	var hour, minute, second, nanos int
	ok := c.number(&hour, 2, 2) && c.skip(':') && c.number(&minute, 2, 2) && c.skip(':') && c.number(&second, 2, 2)
	if from := c.at + 1; ok && (c.skip('.') || c.skip(',')) && c.number(&nanos, 1, 9) {
		for range 9 - (c.at - from) {
			nanos *= 10
		}
		c.skipDigits()
	}
	return time.Duration(3600*hour+60*minute+second)*time.Second + time.Duration(nanos), ok && hour < 24 && minute < 60 && second <= 60
}

// zone returns the offset from UTC, or 0 if none follows. After a space it needs its minutes, as "-12" may be a message.
func (c *cursor) zone() time.Duration {
	isApart, sign := c.skip(' '), time.Minute
	if c.skip('-') {
		sign = -sign
	} else if !c.skip('+') {
		return 0
	}
	var hours, minutes int
	if !c.number(&hours, 2, 2) || hours > 14 {
		return 0
	}
	c.skip(':')
	if hasMinutes := c.number(&minutes, 2, 2); isApart && !hasMinutes || minutes%15 != 0 || isDigit(c.peek()) {
		return 0
	}
	return sign * time.Duration(60*hours+minutes)
}
