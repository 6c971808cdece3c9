package stamp

import (
	"errors"
	"strings"
	"time"
)

var (
	written  = time.Date(2025, time.April, 2, 0, 0, 0, 0, time.UTC)
	errNoLog = errors.New("no line has a time")
)

// lines makes a log of a text in which ⏎ separates the lines.
func lines(text string) string { return strings.ReplaceAll(text, " ⏎ ", "\n") + "\n" }

func readLog(text string, options Options) ([]time.Time, *Log, error) {
	return readLogFrom(text, text, options)
}

// readLogFrom returns the times of the lines that have one.
func readLogFrom(sample, text string, options Options) (times []time.Time, l *Log, err error) {
	options.Written = written
	if l = FindLog(sample, options); l == nil || l.IsNumeric {
		return nil, l, errNoLog
	}
	for line := range strings.Lines(text) {
		at, isRow, err := l.Time(line)
		if err != nil {
			return times, l, err
		}
		if isRow {
			times = append(times, time.Unix(0, int64(at)).UTC())
		}
	}
	return times, l, l.Check()
}

func readCells(cells []string, options Options) (times []time.Time, err error) {
	options.Written = written
	c := NewColumn(options)
	c.Learn(cells)
	for _, cell := range cells {
		at, err := c.ParseIn(cell, "")
		if err != nil {
			return times, err
		}
		times = append(times, time.Unix(0, int64(at)).UTC())
	}
	return times, nil
}

// spelled writes times in a short form, in which only the first of a day has its date.
func spelled(times []time.Time) string {
	var words []string
	day := ""
	for _, at := range times {
		if at.Format(time.DateOnly) != day {
			day = at.Format(time.DateOnly)
			words = append(words, day)
		}
		words = append(words, at.Format("15:04:05.999999999"))
	}
	return strings.Join(words, " ")
}

func zone(name string) *time.Location {
	location, err := time.LoadLocation(name)
	if err != nil {
		panic(err)
	}
	return location
}
