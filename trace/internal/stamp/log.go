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

	layout   layout
	regex    *regexp.Regexp // or nil
	format   *format        // or nil
	timeline timeline
	census   census
}

// mostSampled bounds the lines from which a layout is learned.
const mostSampled = 2000

func newLog(options Options) *Log {
	l := &Log{timeline: newTimeline(options), layout: layout{decimalMark: cmp.Or(options.DecimalMark, '.')}}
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
	switch {
	case l.isGiven():
		l.IsNumeric = l.format == nil && l.regexFindsNumbers(lines)
	case l.layout.learn(lines, options):
		l.IsNumeric = l.layout.kind >= epochs
	default:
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
			_, decimals, _ := strings.Cut(number, string(l.layout.decimalMark))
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
	if recent := &l.timeline.recent; recent.starts(line) || l.hasRecentDay(line) {
		if at, end, ok := recent.read(line); ok && !(&cursor{line, end}).isAtPlainOffset() {
			l.census.timed++
			return at, true, nil
		}
	}
	return l.readWhole(line)
}

// hasRecentDay reports whether the day of the latest time stands where the log has its times, and if so moves on to this line.
func (l *Log) hasRecentDay(line string) bool {
	recent := &l.timeline.recent
	day := recent.day()
	if day == "" {
		return false
	}
	if strings.HasPrefix(line, recent.head[:recent.start+len(day)]) {
		return recent.moveTo(line, recent.start)
	}
	if l.layout.isStart() {
		return false
	}
	from := strings.Index(line[:min(len(line), mostBytesBefore)], day)
	if from < 0 {
		return false
	}
	w := walk(line)
	for w.at < from {
		w.step()
	}
	return w.place == l.layout.place && w.find() && w.at == from && recent.moveTo(line, from)
}

func (l *Log) readWhole(line string) (at engine.Time, isRow bool, err error) {
	var f fields
	if !l.scan(&f, line) {
		l.census.addUntimed(line)
		return 0, false, nil
	}
	l.census.timed++
	if l.layout.isPartial {
		return 0, false, &AmbiguousError{fmt.Sprintf("only %q is understood of the time in %q; give its layout with --time-format", line[f.start:f.end], excerpt(line))}
	}
	if f.hasZone() && l.timeline.tookLocalForUTC() {
		return 0, false, &AmbiguousError{fmt.Sprintf("%q has a zone, and the times before it have none; say where those are with --zone, as in --zone Europe/Berlin", excerpt(line))}
	}
	at, isSteady, err := l.timeline.instant(&f)
	if err != nil {
		if l.regex != nil {
			line = l.match(line)
		}
		return 0, false, fmt.Errorf("%q %w", line[f.start:f.end], err)
	}
	if isSteady && !l.isGiven() && l.layout.isClosed(&f, line) {
		l.timeline.recent.remember(line, &f, f.end+1, at, l.timeline.dayIsSteady(&f))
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
	return l.layout.scan(f, line)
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
	if l.regex == nil {
		return l.layout.number(line)
	}
	if match := l.match(line); numberAt(cursor{text: match}, l.layout.decimalMark) == match {
		return match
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
		return "time of day from " + where + l.timeline.describeGuesses()
	}
	return "time from " + where + l.timeline.describeGuesses()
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
	} else if isTimed = w.time(&f, l.layout.shape, false); isTimed {
		f.scanExtras(text, allExtras)
		l.layout.shape = f.shape
	}
	if isTimed {
		at = text[f.start:f.end]
		return at, strings.Trim(strings.Trim(text[:f.start], frame)+" "+strings.Trim(text[f.end:], frame), frame)
	}
	if at = leadingNumber(text, l.layout.decimalMark); at != "" {
		_, text, _ = strings.Cut(text, at)
	}
	return at, strings.Trim(text, frame)
}
