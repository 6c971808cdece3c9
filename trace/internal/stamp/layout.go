package stamp

import (
	"regexp"
	"strings"
	"time"
)

// kind is what a log has for times.
type kind uint8

const (
	dates kind = iota // with a time of day or without
	timesOfDay
	epochs // numbers of the size of a time since 1970
	numbers
)

// A layout says what the times of a log are, and where they stand.
type layout struct {
	kind kind
	place
}

// A sighting is what one line of a sample suggests.
type sighting struct {
	layout
	fields fields
	before string // the text before the time
}

// sight returns what would be the time of a line, if nothing else were known.
func sight(line string, decimalMark byte) (s sighting, found bool) {
	timed, numbered := walk(line), walk(line)
	hasTime := timed.time(&s.fields, 0, mostWordsBefore, false)
	epoch := numbered.epoch(decimalMark)
	// A whole number that a date follows closely may be an id. A date further on is part of the message.
	mayBeID := !strings.Contains(epoch, string(decimalMark)) && timed.words <= 2 && s.fields.shape != noDate
	switch {
	case epoch != "" && (!hasTime || numbered.at < timed.at && !mayBeID):
		s.layout = layout{epochs, numbered.place}
	case hasTime && s.fields.shape == noDate:
		s.layout, s.before = layout{timesOfDay, timed.place}, line[:timed.at]
	case hasTime:
		s.layout = layout{dates, timed.place}
	case leadingNumber(line, decimalMark) != "":
		s.layout = layout{kind: numbers}
	default:
		return s, false
	}
	return s, true
}

// choose returns the layout with the most lines. As a message may have any number of lines with
// dates and numbers of their own, a time counts more at the start of a line, and less if it is indented.
func choose(sightings []sighting, startsWithNumber bool) layout {
	votes := map[layout]int{}
	for _, s := range sightings {
		votes[s.layout]++
	}
	score := func(l layout) int {
		weight := 4
		switch {
		case l.kind == numbers && !startsWithNumber:
			return 0
		case l.isIndented:
			weight = 1
		case l.kind != numbers && l.isStart() && votes[l] > 1:
			weight = 16
		}
		return weight * votes[l]
	}
	best := sightings[0].layout
	for _, s := range sightings {
		if lead := score(s.layout) - score(best); lead > 0 || lead == 0 && s.kind < best.kind {
			best = s.layout
		}
	}
	return best
}

// usualShape returns the shape that most times have.
func usualShape(sample []fields) int {
	var counts [len(shapes)]int
	usual := noDate
	for i := range sample {
		shape := sample[i].shape
		if counts[shape]++; counts[shape] > counts[usual] {
			usual = shape
		}
	}
	return usual
}

// usualExtras returns those that most times of a shape have. The others are the start of a message.
func usualExtras(sample []fields, shape int) extras {
	var all, halves, zones, years int
	offsets := map[time.Duration]bool{} // that stand apart, and have only hours
	for i := range sample {
		f := &sample[i]
		if f.shape != shape {
			continue
		}
		all++
		if f.extras&halfOfDay != 0 {
			halves++
		}
		if f.hasZone() {
			zones++
		}
		if f.extras&yearAfter != 0 {
			years++
		}
		if f.extras&zoneApart != 0 && f.end-f.secondsEnd == len(" +03") {
			offsets[f.offset] = true
		}
	}
	var usual extras
	if 2*halves > all {
		usual |= halfOfDay
	}
	// A place has two offsets at most. More are values, as in "+12 degrees".
	if 2*zones > all && len(offsets) <= 2 {
		usual |= zoneApart
	}
	if 2*years > all {
		usual |= yearAfter
	}
	return usual
}

// unreadDate finds what seems to be a date that was not understood, in the text before a time of day.
var unreadDate = regexp.MustCompile(
	`(?:^|[\s\[(])(?:\d{1,4}[-/.]\pL*\d*[-/.]\d{1,4}|(?:19|20)\d\d-W?\d+|\d\d?\.? \pL+\.? (?:19|20)\d\d)(?:[\s\],:T]|$)` +
		`|^\W*(?:\pL{2,4}\.?,? )?\pL{3,5}\.? +[0-3]?\d $`)

// hasUnreadDates reports whether the times of day have dates beside them, so that they alone would give a wrong order.
func hasUnreadDates(sightings []sighting, chosen layout) bool {
	balance := 0
	for _, s := range sightings {
		switch {
		case s.layout != chosen || s.kind != timesOfDay:
		case unreadDate.MatchString(s.before):
			balance++
		default:
			balance--
		}
	}
	return balance > 0
}
