package trace

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/tidwall/gjson"
)

// findFormat leaves the format nil if it needs more of a live input.
func (s *Stream) findFormat(input *text, start string, isAll bool, options StreamOptions) (err error) {
	firstTimed, secondTimed, isNumeric := len(start), len(start), false
	if options.By != ByPosition && !options.namesColumns() {
		firstTimed, secondTimed, isNumeric = findLog(start)
	}
	firstObject, isJSON := findJSON(start)
	// A title may start with a time, but a header does not.
	heading, score := findHeader(start[:secondTimed], options.Options)
	isTable := score >= leastUsefulScore && heading.offset != firstTimed
	switch {
	case isJSON && firstObject < firstTimed:
		err = s.openJSON(input, firstObject, options)
	case isTable && (isAll || hasRowBelow(start[heading.offset:], heading)):
		err = s.openTable(input, heading, options)
	case !isTable && firstTimed < len(start):
		err = s.openLog(input, firstTimed, isNumeric, options)
	case !isAll:
	case input.err != nil && !errors.Is(input.err, io.EOF):
		err = input.err
	case input.err != nil && len(words(input.rest)) == 0:
		s.format = &logLines{input: input}
	case score == 0:
		err = &LineError{1, errors.New("the first 100 lines are empty")}
	case options.By == ByPosition || options.namesColumns() || len(heading.header) > 1 && hasRowBelow(start[heading.offset:], heading):
		err = s.openTable(input, heading, options) // for its error, which lists the columns
	default:
		first, _, _ := strings.Cut(start[heading.offset:], "\n")
		err = &LineError{heading.line, errors.New("there is no column of positions or times, and no line starts with a time; the first is " + quote(first))}
	}
	if s.By = Either; err == nil && s.parser != nil {
		if s.By = ByPosition; s.parser.event != nil {
			s.By = ByTime
		}
	}
	return err
}

// hasRowBelow tells a header from a title that happens to have a column's name.
func hasRowBelow(text string, h heading) bool {
	_, below, _ := strings.Cut(text, "\n")
	for line := range strings.Lines(below) {
		if len(h.cellsOf(line)) == len(h.header) || strings.Count(line, `"`)%2 == 1 {
			return true
		}
	}
	return false
}

func (s *Stream) openJSON(input *text, offset int, options StreamOptions) error {
	s.Title = input.take(offset)
	var cutter cutter = objects{input}
	if first, _, _ := strings.Cut(strings.TrimSpace(input.rest), "\n"); first[0] == '{' {
		if _, err := new(objectEnd).find(first); err == nil && gjson.Valid(first) {
			cutter = objectLines{input}
		}
	}
	j, err := newJSON(cutter, options.Options, maxHeaderBytes, options.IsLive)
	if err == nil {
		s.format, s.parser = j, j.parser
	}
	return err
}

func (s *Stream) openTable(input *text, h heading, options StreamOptions) error {
	s.Title = input.take(h.offset)
	t, err := newTable(input, h, options.Options)
	if err == nil {
		err = input.takeLine(&s.record)
		s.format, s.parser, s.Header = t, t.parser, s.record.raw
	}
	return err
}

func (s *Stream) openLog(input *text, offset int, isNumeric bool, options StreamOptions) (err error) {
	s.Title = input.take(offset)
	const column = "first word"
	options.Time, options.DecimalMark = column, cmp.Or(options.DecimalMark, ".")
	if s.parser, err = newRowParser(header{names: []string{column}}, ' ', options.Options); err != nil {
		return err
	}
	s.parser.event.name = "the start of each line"
	// The nearest date to half a year ago is one of the past year. A day is added for time zones.
	stamps := stamps{near: options.Written.Add(-181 * oneDay)}
	s.log = &logLines{input: input, stamps: stamps, isNumeric: isNumeric, decimalMark: options.DecimalMark[0], times: s.parser.event}
	s.format = s.log
	return nil
}
