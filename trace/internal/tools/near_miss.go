package trace

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// nearMisses resemble a dialect, but lack what a trace needs.
var nearMisses = []struct {
	form  *regexp.Regexp
	cause string
}{
	{
		regexp.MustCompile(`[=<]\d+ ?\pL+ TTL=\d+|Reply from \S+: time[=<]`),
		"the ping of Windows prints no sequence numbers; capture its packets, and export icmp.seq and frame.time_epoch with tshark",
	},
	{
		regexp.MustCompile(`^[^{\n]+\[\{"`),
		"the line holds an array of objects; give each object a line, with its time before it",
	},
	{
		regexp.MustCompile(`^[^{\n]+\{"`),
		"what stands before the object is not a time, and there is no header; cut it off, or with kafka-console-consumer, set print.timestamp=true",
	},
}

var errTooManyTitles = &LineError{1, fmt.Errorf("more than %d lines stand above the header or the first row; cut them off", maxTitleLines)}

// hasTooManyTitles reports whether a header or a first object stands too far down, and before the end.
func hasTooManyTitles(start string, end int, options Options) bool {
	titles := titlesEnd(start)
	if end <= titles {
		return false
	}
	found, hasObjects := findObjects(start[titles:], options)
	return hasObjects && found.offset < end-titles || isInTable(start[titles:], end-titles, options)
}

// nearMiss says why a text that has no header cannot be read, if that is known.
func nearMiss(start string, options Options) error {
	if hasTooManyTitles(start, len(start), options) {
		return errTooManyTitles
	}
	const searchedBytes = 4096
	start = start[:min(len(start), searchedBytes)]
	for _, miss := range nearMisses {
		if at := miss.form.FindStringIndex(start); at != nil {
			return &LineError{1 + strings.Count(start[:at[0]], "\n"), errors.New(miss.cause)}
		}
	}
	return nil
}
