package tools

import (
	"errors"
	"regexp"
	"strings"

	"github.com/reseq/reseq/trace/internal/text"
)

// nearMisses resemble the output of a known tool, but lack what a trace needs.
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

// NearMiss says why a text that has no header cannot be read, if that is known.
func NearMiss(start string) error {
	const searchedBytes = 4096
	start = start[:min(len(start), searchedBytes)]
	for _, miss := range nearMisses {
		if at := miss.form.FindStringIndex(start); at != nil {
			return text.AtLine(1+strings.Count(start[:at[0]], "\n"), errors.New(miss.cause))
		}
	}
	return nil
}
