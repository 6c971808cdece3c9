package stamp

import (
	"strings"
	"time"
)

// extras is a set of the things that may follow a time of day, and that a message may also start with.
type extras uint8

const (
	halfOfDay extras = 1 << iota // AM or PM
	zoneApart                    // a zone after a space
	yearAfter                    // as in "Mar 31 14:05:09 2025"

	allExtras = halfOfDay | zoneApart | yearAfter
)

// fields are a time as it is written.
type fields struct {
	shape int
	parts [3]int // of the date, in the order of the shape
	year  int    // if it stands after the time of day

	hasClock                    bool
	hour, minute, second, nanos int

	hasOffset bool
	offset    time.Duration // east of UTC
	zoneName  string        // if there is no offset

	extras extras // those that it has

	// These are indexes into the text. The seconds are at 0 unless they have two digits.
	start, seconds, secondsEnd, end int
}

func (f *fields) hasZone() bool { return f.hasOffset || f.zoneName != "" }

// scan reads a date and a time of day, or either of them, up to the end of the seconds.
// It tries the usual shape first, which saves time and changes nothing else.
func (f *fields) scan(text string, at, usual int) bool {
	c := cursor{text, at}
	if f.scanDated(c, usual) {
		f.start = at
		return true
	}
	if ahead := c; ahead.name(new(int), dayNames) && ahead.skipAny(", ") > 0 {
		c = ahead
	}
	if !mayStartTime(c) {
		return false
	}
	for shape := range noDate {
		if f.scanDated(c, shape) {
			f.start = at
			return true
		}
	}
	*f = fields{shape: noDate, start: at}
	if from := c; !f.scanClock(&c) {
		return f.scanDateAlone(from, at)
	}
	// Some write the date second.
	for shape := range noDate {
		if ahead := c; shapes[shape].standsAlone() && ahead.skip(' ') && f.scanDate(&ahead, shape) && !isDateOfAnother(ahead) {
			f.shape, f.seconds = shape, 0
			f.end = ahead.at
			break
		}
	}
	return true
}

// mayStartTime spares most words of a message from being tried with every shape.
func mayStartTime(c cursor) bool {
	if isDigit(c.peek(0)) {
		digits := c.digits()
		return digits == 1 || digits%2 == 0
	}
	return isDigit(c.peek(1)) || c.name(new(int), monthNames)
}

// isDateOfAnother reports whether a time of day follows a date.
func isDateOfAnother(c cursor) bool {
	c.skipAny("T ")
	return new(fields).scanClock(&c)
}

func (f *fields) scanDated(c cursor, shape int) bool {
	if shape == noDate || !f.scanDate(&c, shape) {
		return false
	}
	*f = fields{shape: shape, parts: f.parts}
	from := c.at
	if !c.skip('T') && !c.skip('t') && !c.skipText(" at ") && !c.skipText(" time=") && c.skipAny(" \t:-_,;@|][\"") > 3 {
		return false
	}
	isApart := c.at > from || !isDigit(c.text[from-1])
	isWhole := shapes[shape].pattern == "422" // as in 20250331140509
	return (isApart || isWhole) && f.scanClock(&c)
}

func (f *fields) scanDateAlone(from cursor, start int) bool {
	for shape := range noDate {
		c := from
		if !shapes[shape].standsAlone() || !f.scanDate(&c, shape) {
			continue
		}
		*f = fields{shape: shape, parts: f.parts, start: start, end: c.at}
		// A digit would start a time of day that was not understood.
		isEnd := !isWordByte(c.peek(0))
		c.skipAny(" :-_.[")
		return isEnd && !isDigit(c.peek(0))
	}
	return false
}

func (f *fields) scanDate(c *cursor, shape int) bool {
	var parts [3]int
	pattern, count := shapes[shape].pattern, 0
	for i := range len(pattern) {
		var fits bool
		switch symbol := pattern[i]; symbol {
		case '4':
			// An unlikely year shows that this is no date, except in the one shape that nothing else has.
			fits = c.number(&parts[count], 4, 4) && (parts[count] >= 1900 && parts[count] < 2200 || shape == yearMonthDay)
			parts[count] = max(parts[count], 100) // it must not pass for a year of two digits
			count++
		case '2':
			fits = c.number(&parts[count], 2, 2)
			count++
		case 'n':
			fits = c.number(&parts[count], 1, 2)
			count++
		case 'b':
			fits = c.name(&parts[count], monthNames)
			count++
		case 'L':
			fits = c.skipAny("IWEFD") == 1
		case ' ':
			fits = c.skipAny(" ") > 0
		default:
			fits = c.skip(symbol)
		}
		if !fits {
			return false
		}
	}
	for _, order := range shapes[shape].orders {
		if _, isDate := arrange(parts, order); isDate {
			f.parts = parts
			return true
		}
	}
	return false
}

// scanClock reads a time of day. With no date before it, only the form 14:05:09 is safe to take for one.
func (f *fields) scanClock(c *cursor) bool {
	s, from := &shapes[f.shape], c.at
	if !c.number(&f.hour, 1, 2) {
		return false
	}
	var fits bool
	switch mark := c.peek(0); {
	case f.shape == noDate:
		fits = c.skip(':') && c.number(&f.minute, 2, 2) && c.skip(':') && f.scanSeconds(c, 2)
		// More of the kind make it the address of a network card.
		fits = fits && (c.peek(0) != ':' || c.peek(3) != ':' || !isWordByte(c.peek(1)))
	case mark == ':' && c.peek(2) != ':' && c.peek(3) != ':':
		fits = c.skip(':') && c.number(&f.minute, 2, 2)
	case mark == ':' || (mark == '.' || mark == '-') && s.hasYear():
		least := 2
		if mark == ':' {
			least = 1
		}
		fits = c.skip(mark) && c.number(&f.minute, least, 2) && c.skip(mark) && f.scanSeconds(c, least)
	case s.isCompact() && c.at-from == 2:
		fits = c.number(&f.minute, 2, 2) && f.scanSeconds(c, 2)
	}
	f.secondsEnd, f.end = c.at, c.at
	f.hasClock = fits && !isDigit(c.peek(0)) && f.hour < 24 && f.minute < 60 && f.second <= 60
	return f.hasClock
}

func (f *fields) scanSeconds(c *cursor, least int) bool {
	from := c.at
	if !c.number(&f.second, least, 2) {
		return false
	}
	if c.at-from == 2 {
		f.seconds = from
	}
	f.nanos = c.fraction()
	return true
}

// fraction reads what follows the seconds, in nanoseconds, or else stays where it is.
func (c *cursor) fraction() int {
	mark := c.peek(0)
	if mark != '.' && mark != ',' && mark != ':' || !isDigit(c.peek(1)) {
		return 0
	}
	ahead := cursor{c.text, c.at + 1}
	nanos := ahead.decimals()
	digits, next := ahead.at-c.at-1, ahead.peek(0)
	switch {
	case mark == ',' && digits < 3 && (next == ',' || next == '\r' || next == '\n'): // the next cell of a row
		return 0
	case mark == ':' && digits <= 3: // a count of milliseconds, which some do not pad
		nanos /= powersOfTen[3-digits]
	case mark == ':' && digits%3 != 0:
		return 0
	}
	c.at = ahead.at
	return nanos
}

// scanExtras reads what follows the seconds: a zone that is joined to them, and those extras that are wanted.
func (f *fields) scanExtras(text string, wanted extras) {
	if !f.hasClock {
		return
	}
	c := cursor{text, f.end}
	if ahead := c; wanted&halfOfDay != 0 && f.scanHalf(&ahead) {
		c, f.extras = ahead, f.extras|halfOfDay
	}
	lacksYear := wanted&yearAfter != 0 && f.shape != noDate && !shapes[f.shape].hasYear()
	if ahead := c; f.scanZone(&ahead, false) {
		c = ahead
	} else if ahead := c; wanted&zoneApart != 0 && ahead.skip(' ') && f.scanZone(&ahead, lacksYear) {
		c, f.extras = ahead, f.extras|zoneApart
	} else if ahead := c; ahead.skip(' ') && ahead.isAtPlainOffset() && f.scanZone(&ahead, false) {
		c, f.extras = ahead, f.extras|zoneApart
	} else if ahead := c; wanted&zoneApart != 0 && f.scanZoneInBrackets(&ahead) {
		c, f.extras = ahead, f.extras|zoneApart
	}
	if ahead := c; lacksYear && ahead.year(&f.year) {
		c, f.extras = ahead, f.extras|yearAfter
		if !f.hasZone() && wanted&zoneApart != 0 && ahead.skip(' ') && f.scanZone(&ahead, false) {
			c, f.extras = ahead, f.extras|zoneApart
		}
	}
	f.end = c.at
}

func (f *fields) scanHalf(c *cursor) bool {
	_ = c.skip(' ') || c.skipText("\u202f") || c.skipText("\u00a0")
	half := c.half()
	if half == 0 || f.hour < 1 || f.hour > 12 {
		return false
	}
	f.hour %= 12
	if half == 'p' {
		f.hour += 12
	}
	return true
}

// half reads AM or PM, also in Chinese, Japanese and Korean. It returns 'a', 'p', or 0 for neither.
func (c *cursor) half() byte {
	switch half := lower(c.peek(0)); {
	case half == 'a' || half == 'p':
		c.at++
		if c.skipText(".m.") || c.skipText(". m.") || strings.EqualFold(c.letters(), "m") {
			return half
		}
	case c.skipText("上午") || c.skipText("午前") || c.skipText("오전"):
		return 'a'
	case c.skipText("下午") || c.skipText("午後") || c.skipText("오후"):
		return 'p'
	}
	return 0
}

// isAtPlainOffset reports whether the text goes on like +0200 or +10:00, as no message starts.
func (c *cursor) isAtPlainOffset() bool {
	isSigned := c.peek(0) == '+' || c.peek(0) == '-'
	return isSigned && isDigit(c.peek(4)) && (c.peek(1) == '0' || c.peek(3) == ':')
}

// scanZoneInBrackets reads (CEST) or [CEST].
func (f *fields) scanZoneInBrackets(c *cursor) bool {
	c.skip(' ')
	trial := *f
	opens := (c.skip('(') || c.skip('[')) && isLetter(c.peek(1))
	if !opens || !trial.scanZone(c, false) || !c.skip(')') && !c.skip(']') {
		return false
	}
	*f = trial
	return true
}

func (c *cursor) year(into *int) bool {
	var year int
	if !c.skip(' ') || !c.number(&year, 4, 4) || year < 1970 || year >= 2100 || c.goesOn() {
		return false
	}
	*into = year
	return true
}

// scanZone reads an offset, a name, or both. A name must be a known one, unless a year follows it.
func (f *fields) scanZone(c *cursor, yearMayFollow bool) bool {
	isJoined := c.at > 0 && c.text[c.at-1] != ' '
	name := c.zoneName()
	isUTC := name == "UTC" || name == "GMT" || name == "UT" || isJoined && name == "z" || name == "Z"
	if ahead := *c; (name == "" || isUTC && len(name) > 1) && ahead.offset(&f.offset) {
		*c, f.hasOffset = ahead, true
		if ahead.skip(' ') && isZoneName(ahead.letters()) { // as Go writes it
			*c = ahead
		}
		return true
	}
	ahead := *c
	switch {
	case isDigit(c.peek(0)):
		return false
	case isUTC:
		f.hasOffset = true
	case isZoneName(name), yearMayFollow && len(name) >= 3 && name == strings.ToUpper(name) && ahead.year(new(int)):
		f.zoneName = name
	}
	return f.hasZone()
}

// offset reads +02:00, +0200 or +02, and after a name also +2.
func (c *cursor) offset(into *time.Duration) bool {
	least := 2
	if c.at > 0 && isLetter(c.text[c.at-1]) {
		least = 1
	}
	unit := time.Minute
	if c.skip('-') {
		unit = -unit
	} else if !c.skip('+') {
		return false
	}
	var hours, minutes int
	if !c.number(&hours, least, 2) || hours > 14 {
		return false
	}
	switch {
	case c.peek(0) == ':' && isDigit(c.peek(1)):
		if !c.skip(':') || !c.number(&minutes, 2, 2) {
			return false
		}
	case isDigit(c.peek(0)): // with no colon it could be any number, so it must be one that zones have had
		if !c.number(&minutes, 2, 2) || minutes%15 != 0 && minutes%20 != 0 {
			return false
		}
	}
	if c.goesOn() || minutes >= 60 {
		return false
	}
	*into = unit * time.Duration(60*hours+minutes)
	return true
}
