package trace

import (
	"cmp"
	"errors"
	"io"
	"strings"
)

// findFormat leaves the format nil if it needs more of a live input.
func (s *Stream) findFormat(input *text, start string, isAll bool, options StreamOptions) (err error) {
	firstTimed, secondTimed, isNumeric := len(start), len(start), false
	if options.By != ByPosition && !options.namesColumns() {
		firstTimed, secondTimed, isNumeric = findLog(start)
	}
	if found, hasObjects := findObjects(start, options.Options); hasObjects && found.offset < firstTimed {
		return s.openJSON(input, found, options)
	}
	// A title may start with a time, but a header does not.
	heading, score := findHeader(start[:secondTimed], options.Options)
	isTable := score >= leastUsefulScore && heading.offset != firstTimed
	switch {
	case isTable && (isAll || heading.hasRowBelow(start, options.Options)):
		err = s.openTable(input, heading, options)
	case !isTable && firstTimed < len(start) && hasTooManyTitles(start, firstTimed, options.Options):
		err = errTooManyTitles
	case !isTable && firstTimed < len(start):
		err = s.openLog(input, firstTimed, isNumeric, options)
	case !isAll:
	case input.err != nil && !errors.Is(input.err, io.EOF):
		err = input.err
	case input.err != nil && len(words(input.rest)) == 0:
		s.format = &logLines{input: input}
	case score == 0:
		err = &LineError{1, errors.New("the first 100 lines are empty")}
	case score < leastUsefulScore && nearMiss(start, options.Options) != nil:
		err = nearMiss(start, options.Options)
	case options.By == ByPosition || options.namesColumns() || len(heading.header) > 1 && heading.hasRowBelow(start, options.Options):
		err = s.openTable(input, heading, options) // for its error, which lists the columns
	default:
		first, _, _ := strings.Cut(start[heading.offset:], "\n")
		err = &LineError{heading.line, errors.New("there is no column of positions or times, and no line starts with a time; the first is " + quote(first))}
	}
	return err
}

func (s *Stream) order() Order {
	switch {
	case s.parser == nil:
		return Either
	case s.parser.event != nil:
		return ByTime
	}
	return ByPosition
}

func (s *Stream) openJSON(input *text, start objectsStart, options StreamOptions) error {
	var cutter cutter
	s.Title, cutter = start.open(input)
	if first, _, _ := strings.Cut(strings.TrimSpace(input.rest), "\n"); start.dialect == nil && first[0] == '{' {
		if length, err := new(objectEnd).find(first); err == nil && strings.TrimSpace(first[length:]) == "" {
			cutter = objectLines{input}
		}
	}
	j, err := newJSON(cutter, options.Options, sampledStreamBytes, options.IsLive)
	if err == nil {
		s.format, s.parser = j, j.parser
		if j.topicsHaveKeys() {
			s.topic = j.topic
		}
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
	s.log = &logLines{input: input, stamps: stampsBefore(options.Written), isNumeric: isNumeric, decimalMark: options.DecimalMark[0], times: s.parser.event}
	s.format = s.log
	return nil
}
