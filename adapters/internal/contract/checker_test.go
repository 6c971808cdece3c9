package contract

import (
	"strings"
	"testing"
)

// Process a is killed at the bar.
func TestCheckerFindsEachFault(t *testing.T) {
	input := []Message{{Key: "k"}, {Key: "k"}}
	for journal, want := range map[string]string{
		"effect a k 0,|effect b k 0,effect b k 1,": "",
		"effect a k 0,|": "1 of 2 messages",
		"effect a k 1,|": "effect of 1 before that of 0",
		"|effect b k 0,effect b k 0,effect b k 1,":                "twice",
		"effect a k 0,finished a k 0,|effect b k 0,effect b k 1,": "twice",
		"effect a k 0,effect b k 0,|effect b k 1,":                "twice",
		"effect a k 0,|effect a k 0,effect b k 1,":                "twice",
	} {
		before, after, _ := strings.Cut(strings.ReplaceAll(journal, ",", "\n"), "|")
		c := checkerOf(strings.NewReader(before), input)
		c.read(t)
		c.journal, c.killed = strings.NewReader(after), "a"
		c.read(t)
		if got := strings.Join(c.faults(), "; "); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", journal, got, want)
		}
	}
}
