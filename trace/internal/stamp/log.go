package stamp

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/reseq/reseq/engine"
)

// Log reads the times of the lines of one text log, in the order of the lines.
type Log struct {
	// First and Second are the offsets of the first two lines with a time, or the sample's length if it has fewer.
	First, Second int
	IsNumeric     bool // the times are numbers, which Number returns
	Decimals      int  // the most that a number in the sample has
	IsSparse      bool // most lines of the sample have no time

	layout      layout
	shape       int    // of most times
	extras      extras // that times of this shape have
	hasClocks   bool   // and not dates alone
	decimalMark byte
	// The times of day follow dates that are not understood.
	hasUnreadDates bool

	regex    *regexp.Regexp // or nil
	format   *format        // or nil
	timeline timeline
	// The latest time had this text before it, which shows at once that another is in the right place.
	recentPrefix string
	census       census
}

// mostSampled bounds the lines from which a layout is learned.
const mostSampled = 2000

func newLog(options Options) *Log {
	l := &Log{timeline: newTimeline(options), decimalMark: cmp.Or(options.DecimalMark, '.'), extras: allExtras}
	l.format, _ = newFormat(options.Format) // Check reports the errors
	l.regex, _ = compileRegex(options.Regex)
	return l
}

// FindLog learns the layout of a log from its first lines, which are then read again. It returns nil if none has a time.
func FindLog(start string, options Options) *Log {
	var lines []string
	for line := range strings.Lines(start) {
		if lines = append(lines, line); len(lines) == mostSampled {
			break
		}
	}
	l := newLog(options)
	if l.isGiven() {
		l.IsNumeric = l.format == nil && l.regexFindsNumbers(lines)
	} else if !l.learnLayout(lines) {
		return nil
	}

	var sample []fields
	var offsets []int
	offset := 0
	for _, line := range lines {
		var f fields
		number := ""
		if l.IsNumeric {
			number = l.number(line)
			_, decimals, _ := strings.Cut(number, string(l.decimalMark))
			l.Decimals = max(l.Decimals, len(decimals))
		}
		if number != "" || !l.IsNumeric && l.scan(&f, line) {
			sample, offsets = append(sample, f), append(offsets, offset)
			l.census.timed++
		} else {
			l.census.addUntimed(line)
		}
		offset += len(line)
	}
	if len(sample) == 0 {
		return nil
	}
	if !l.IsNumeric {
		l.timeline.learn(sample)
	}
	offsets = append(offsets, len(start))
	l.First, l.Second = offsets[0], offsets[1]
	l.IsSparse, l.census = l.census.isSparse(), census{}
	return l
}

func (l *Log) isGiven() bool { return l.regex != nil || l.format != nil }

func (l *Log) learnLayout(lines []string) bool {
	var sightings []sighting
	startsWithNumber := false
	for _, line := range lines {
		if s, found := sight(line, l.decimalMark); found {
			if len(sightings) == 0 {
				startsWithNumber = (s.kind == numbers || !s.isStart()) && leadingNumber(line, l.decimalMark) != ""
			}
			s.fields.scanExtras(line, allExtras)
			sightings = append(sightings, s)
		}
	}
	if len(sightings) == 0 {
		return false
	}
	l.layout = choose(sightings, startsWithNumber)
	l.IsNumeric = l.layout.kind >= epochs
	l.hasUnreadDates = hasUnreadDates(sightings, l.layout)
	var sample []fields
	for _, s := range sightings {
		if s.layout == l.layout {
			sample = append(sample, s.fields)
			l.hasClocks = l.hasClocks || s.fields.hasClock
		}
	}
	l.shape = usualShape(sample)
	l.extras = usualExtras(sample, l.shape)
	return true
}

func (l *Log) regexFindsNumbers(lines []string) bool {
	balance := 0
	for _, line := range lines {
		if match := l.match(line); IsDate(match) {
			balance--
		} else if l.number(line) != "" {
			balance++
		}
	}
	return balance > 0
}

// match returns what the user's regular expression finds in a line.
func (l *Log) match(line string) string {
	groups := l.regex.FindStringSubmatch(strings.TrimRight(line, "\r\n"))
	if groups == nil {
		return ""
	}
	return strings.TrimSpace(groups[min(1, len(groups)-1)])
}

// Time reads the next line. A line with no time, such as one of a stack trace, is no row and no error.
func (l *Log) Time(line string) (at engine.Time, isRow bool, err error) {
	if from := l.findRecent(line); from >= 0 {
		if at, _, ok := l.timeline.recent.read(line[from:]); ok {
			l.census.timed++
			return at, true, nil
		}
	}
	return l.readWhole(line)
}

// findRecent returns where the line has the head of the latest time in the place of its own time, or -1.
func (l *Log) findRecent(line string) int {
	recent := &l.timeline.recent
	if strings.HasPrefix(line, l.recentPrefix) && recent.starts(line[len(l.recentPrefix):]) {
		return len(l.recentPrefix)
	}
	if recent.head == "" || l.recentPrefix == "" {
		return -1
	}
	from := strings.Index(line[:min(len(line), mostBytesBefore)], recent.head)
	if from < 0 {
		return -1
	}
	w := walk(line)
	for w.at < from {
		w.step()
	}
	if w.place != l.layout.place || !w.find() || w.at != from {
		return -1
	}
	return from
}

func (l *Log) readWhole(line string) (at engine.Time, isRow bool, err error) {
	var f fields
	if !l.scan(&f, line) {
		l.census.addUntimed(line)
		return 0, false, nil
	}
	l.census.timed++
	if l.hasUnreadDates {
		return 0, false, &AmbiguousError{fmt.Sprintf("the date in %q is not understood; give its layout with --time-format", line[:f.end])}
	}
	at, isSteady, err := l.timeline.instant(&f)
	if err != nil {
		if l.regex != nil {
			line = l.match(line)
		}
		return 0, false, fmt.Errorf("%q %w", line[f.start:f.end], err)
	}
	// What follows another time may be read otherwise, unless this one has all that can follow.
	missing := l.extras &^ f.extras
	if f.hasZone() {
		missing &^= zoneApart
	}
	if isSteady && f.shape == l.shape && missing == 0 && f.end < len(line) && !l.isGiven() {
		l.recentPrefix = line[:f.start]
		l.timeline.recent.remember(line, &f, f.end+1, at)
	}
	return at, true, nil
}

// scan reads the time of a line, if it has one where the log has its times.
func (l *Log) scan(f *fields, line string) bool {
	if l.regex != nil {
		line = l.match(line)
	}
	switch {
	case l.format != nil:
		return l.format.scan(f, line)
	case l.regex != nil:
		return f.scanCell(line, 0)
	}
	w := walk(line)
	if w.isIndented && !l.layout.isIndented && l.layout.isStart() {
		return false
	}
	if !w.time(f, l.shape, mostWordsBefore, l.layout.kind == dates) || !l.accepts(w.place, f) {
		return false
	}
	if f.shape == l.shape {
		f.scanExtras(line, l.extras)
	} else {
		f.scanExtras(line, allExtras)
	}
	return true
}

// accepts tells a line's own time from one in the continued message of the line before.
func (l *Log) accepts(p place, f *fields) bool {
	usual := l.layout.place
	switch {
	case (f.shape == noDate) != (l.layout.kind == timesOfDay):
		return false
	case !f.hasClock:
		return !l.hasClocks && p.isStart()
	case p.words == usual.words && p.mark == usual.mark: // a process id may be padded
		return true
	case p.isIndented:
		return false
	case p.isStart(), f.shape == accessLogDate && p.mark == '[': // programs that share a file have their own layouts
		return true
	}
	// What stands before a frame may have any number of words.
	return f.shape == l.shape && p.mark == usual.mark && !usual.isStart() && strings.IndexByte("[]|>", p.mark) >= 0
}

// Number returns the time of the next line of a log that IsNumeric, or "" if it has none.
func (l *Log) Number(line string) string {
	number := l.number(line)
	if number == "" {
		l.census.addUntimed(line)
	} else {
		l.census.timed++
	}
	return number
}

func (l *Log) number(line string) string {
	switch {
	case l.regex != nil:
		if match := l.match(line); numberAt(cursor{text: match}, l.decimalMark) == match {
			return match
		}
		return ""
	case l.layout.kind == numbers:
		return leadingNumber(line, l.decimalMark)
	case l.layout.isStart():
		// Among times since 1970, a small number is part of a message.
		if number := leadingNumber(line, l.decimalMark); len(number) >= 9 {
			return number
		}
		return ""
	}
	w := walk(line)
	if number := w.epoch(l.decimalMark); w.mark == l.layout.mark && (w.words == l.layout.words || !w.isIndented) {
		return number
	}
	return ""
}

// Check fails if most of the lines that were read have no time.
func (l *Log) Check() error {
	if !l.census.isSparse() || l.isGiven() {
		return nil
	}
	return fmt.Errorf("most lines have no time, such as %q; say what to look for with --time-format or --time-regex", l.census.example)
}

// Shows tells what the times so far, and those of the sample, say of themselves.
func (l *Log) Shows() Shows {
	if l.IsNumeric {
		isAbsolute := l.layout.kind == epochs
		return Shows{Zone: isAbsolute, Year: isAbsolute, Date: isAbsolute}
	}
	return l.timeline.report()
}

// Describe says what is taken for the time. For numbers it names only their place.
func (l *Log) Describe() string {
	where := "the start of each line"
	switch {
	case l.regex != nil:
		where = "the match of --time-regex"
	case l.format != nil:
		where = "the match of --time-format"
	case l.layout.words > 0:
		where = fmt.Sprintf("word %d of each line", l.layout.words+1)
	}
	switch {
	case l.IsNumeric:
		return where
	case !l.timeline.shows.Date:
		return "time of day from " + where
	}
	return "time from " + where + l.timeline.describeYear()
}

// NewCutter returns a Log that learns no layout, for Cut.
func NewCutter(options Options) *Log { return newLog(options) }

// Cut returns the time in the short text before a line's payload as a cell would hold it, or "", and the other words.
func (l *Log) Cut(text string) (at, words string) {
	const frame = " \t:,;|-[]\""
	var f fields
	w := walk(text)
	var isTimed bool
	if l.format != nil {
		isTimed = l.format.scan(&f, text)
	} else if isTimed = w.time(&f, l.shape, mostWordsBefore, false); isTimed {
		f.scanExtras(text, allExtras)
		l.shape = f.shape
	}
	if isTimed {
		at = text[f.start:f.end]
		return at, strings.Trim(strings.Trim(text[:f.start], frame)+" "+strings.Trim(text[f.end:], frame), frame)
	}
	if at = leadingNumber(text, l.decimalMark); at != "" {
		_, text, _ = strings.Cut(text, at)
	}
	return at, strings.Trim(text, frame)
}
