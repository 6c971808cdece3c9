package stamp

import (
	"strings"
	"testing"
)

func TestCells(t *testing.T) {
	for cells, want := range map[string]string{
		"2025-03-31t10:00:00z|2025-03-31 12:00:00.0025+02:00|31.03.2025 10:00:01,5": "2025-03-31 10:00:00 10:00:00.0025 10:00:01.5",
		"2025-03-31T12:00:00+02:00[Europe/Berlin]|2025-03-31 12:00:01 UTC+2":        "2025-03-31 10:00:00 10:00:01",
		"2025-03-31 13:00:00 +0300 +03|2025-03-31 10:00:01 +0000 UTC":               "2025-03-31 10:00:00 10:00:01",
		"2025-03-31 10:00:00|2025-03-31 10:00:01 PM|2025-03-31 10:00:02 -03":        "2025-03-31 10:00:00 22:00:01 13:00:02",
		"Mar 31, 2025 10:00:00,25 Mitteleuropäische Zeit":                           "2025-03-31 10:00:00.25",
		"01/02/2025 10:00:00|02/01/2025 10:00:00|13/01/2025 10:00:00":               "2025-02-01 10:00:00 2025-01-02 10:00:00 2025-01-13 10:00:00",
	} {
		if got, err := readCells(strings.Split(cells, "|"), Options{}); err != nil || spelled(got) != want {
			t.Errorf("%s: got %s, %v", cells, spelled(got), err)
		}
	}
}

func TestACellIsReadWhole(t *testing.T) {
	for _, cell := range []string{
		"", "17", "20250331", "1743429909.25", "1.234.567", "1.2.345", "192.168.10.10", "eu-west", "12:00", "2025-13-01 10:00:00",
		"2025-03-31 25:00:00", "2025-03-31 10:00:00 and more", "at 2025-03-31 10:00:00", "2025-03-31T10:00:00+02:00x",
	} {
		if _, err := NewColumn(Options{}).ParseIn(cell, ""); err != ErrNoTime || IsDate(cell) { //nolint:errorlint // it must not be wrapped
			t.Errorf("%q: got %v", cell, err)
		}
	}
	for cells, want := range map[string]string{
		"2025-03-31 10:00:00|10:00:01":                           "only some have a date",
		"2025-03-31 10:00:00|2025-03-31 10:00:011":               "neither a number nor a date",
		"Mar 5, 2024 10:00:00 Foo Zeit|Mar 5, 2024 10:00:00 UTC": "--zone",
	} {
		if _, err := readCells(strings.Split(cells, "|"), Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", cells, err)
		}
	}
}
