package contract

import (
	"strings"
	"testing"
)

func TestCheckerFindsEachFault(t *testing.T) {
	input := []Message{{Key: "k"}, {Key: "k"}}
	for journal, want := range map[string]string{
		"effect a k 0,effect b k 0,effect b k 1":                "", // a was killed before it had finished
		"effect a k 0":                                          "1 of 2 messages",
		"effect a k 1":                                          "effect of 1 before that of 0",
		"effect b k 0,effect b k 0,effect b k 1":                "twice",
		"effect a k 0,finished a k 0,effect b k 0,effect b k 1": "twice",
	} {
		c := checkerOf(strings.NewReader(strings.ReplaceAll(journal, ",", "\n")+"\n"), input)
		c.read(t)
		if got := strings.Join(c.faults("a"), "; "); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", journal, got, want)
		}
	}
}
