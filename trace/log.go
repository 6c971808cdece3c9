package trace

import (
	"strings"
	"time"

	"github.com/reseq/reseq/engine"
)

// logLines is the format of a text log. A row is a line that starts with a time, which is its one cell.
type logLines struct {
	input       *text
	stamps      stamps
	isNumeric   bool
	decimalMark byte
	times       *timeColumn // reads the numbers
	cells       [1]string
	at          engine.Time // of the latest row, unless it is numeric
}

// findLog returns where the first two lines with a time are, or the length of start for those that are missing.
func findLog(start string) (first, second int, isNumeric bool) {
	var dated, numbered []int
	offset, lines, stamps := 0, 0, stamps{near: time.Unix(0, 0)}
	for line := range strings.Lines(start) {
		if _, ok := stamps.parse(line); ok {
			dated = append(dated, offset)
		} else if leadingNumber(line, '.') != "" {
			numbered = append(numbered, offset)
		}
		if offset, lines = offset+len(line), lines+1; lines > maxTitleLines && len(dated)+len(numbered) > 0 {
			break
		}
	}
	// A message may have lines that start with numbers, and a title may start with one.
	if isNumeric = len(numbered) > len(dated) && (dated == nil || numbered[0] < dated[0]); isNumeric {
		dated = numbered
	}
	dated = append(dated, len(start), len(start))
	return dated[0], dated[1], isNumeric
}

func (l *logLines) next(r *record) error {
	if err := l.input.takeLine(r); err != nil {
		return err
	}
	isRow := false
	if l.isNumeric {
		l.cells[0] = leadingNumber(r.raw, l.decimalMark)
		// Among times since 1970, a small number is part of a message.
		isRow = l.cells[0] != "" && (!l.times.inferred || len(l.cells[0]) >= 18-l.times.digits)
	} else {
		l.at, isRow = l.stamps.parse(r.raw)
	}
	if isRow {
		r.cells = l.cells[:]
	}
	return nil
}

// leadingNumber returns the number that is a line's first word, or "".
func leadingNumber(line string, decimalMark byte) string {
	if line != "" && !isDigit(line[0]) {
		line = strings.TrimLeft(strings.TrimPrefix(strings.TrimPrefix(line, "\ufeff"), "["), " \t")
	}
	c := cursor{text: line}
	c.skip('-')
	if !c.skipDigits() {
		return ""
	}
	if whole := c; c.skip(decimalMark) && !c.skipDigits() {
		c = whole
	}
	switch c.peek() {
	case 0, ' ', '\t', '\r', '\n', ']', ',', ';', '|':
	case ':':
		if c.at+1 < len(line) && isDigit(line[c.at+1]) {
			return ""
		}
	default:
		return ""
	}
	return line[:c.at]
}
