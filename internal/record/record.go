// Package record holds the project to its promise that programs keep working.
// The files in api/ list what is promised, one thing a line.
package record

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("record", false, "add what is new to the files in api/")

// Check fails if a line of the file is not among those of today, or a new one is not recorded.
func Check(t *testing.T, file string, today []string) {
	t.Helper()
	if err := check(file, today, *update); err != nil {
		t.Error(err)
	}
}

func check(file string, today []string, add bool) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	var faults []error
	for _, line := range recorded {
		if !slices.Contains(today, line) {
			faults = append(faults, fmt.Errorf("removed or changed, which breaks programs: %s", line))
		}
	}
	for _, line := range today {
		if !add && !slices.Contains(recorded, line) {
			faults = append(faults, fmt.Errorf("new; to promise it for good, run this test with -record: %s", line))
		}
	}
	if add && faults == nil {
		return os.WriteFile(file, []byte(strings.Join(slices.Sorted(slices.Values(today)), "\n")+"\n"), 0o644)
	}
	return errors.Join(faults...)
}
