package stamp

import (
	"strings"
	"testing"
)

// FuzzLog also checks that the short way, by the text of the time before, gives what reading the whole time gives.
func FuzzLog(f *testing.F) {
	for _, e := range examples {
		before, at, after := e.cut()
		f.Add(before+at+after+before+e.format(instant.Add(7*s))+after+before+e.format(instant.Add(3700*s))+after, "")
	}
	f.Add("01/02/2025 10:00:00\n02/01/2025 23:59:60.5 +1000 a\n\tat b\nFeb 29 1:02:03 pm CST", "")
	f.Add("2025-03-31T14:05:09-a\n2025-03-31T14:05:16-07 b\n", "")
	f.Add("[ 1.5] a\n1743429909.25 b\n", "")
	f.Add("31/02/2025 10h00 +02:00\n", "%d/%m/%Y %Hh%M %z")
	berlin := zone("Europe/Berlin")
	f.Fuzz(func(t *testing.T, text, format string) {
		options := Options{Format: format, Written: written}
		if len(text)%2 == 0 {
			options.Zone = berlin
		}
		quick, slow := FindLog(text, options), FindLog(text, options)
		quickCells, slowCells := NewColumn(options), NewColumn(options)
		for line := range strings.Lines(text) {
			NewCutter(options).Cut(line)
			cell := strings.TrimSpace(line)
			slowCells.timeline.recent = recent{}
			got, gotErr := quickCells.ParseIn(cell, "")
			if want, err := slowCells.ParseIn(cell, ""); got != want || (err == nil) != (gotErr == nil) {
				t.Fatalf("the cell %q: got %d, %v; want %d, %v", cell, got, gotErr, want, err)
			}
			switch {
			case quick == nil:
			case quick.IsNumeric:
				quick.Number(line)
			default:
				got, gotRow, gotErr := quick.Time(line)
				want, isRow, err := slow.readWhole(line)
				// Further into a line, the short way does not look for another time before the one in its usual place.
				if quick.layout.isStart() && (got != want || gotRow != isRow || (err == nil) != (gotErr == nil)) {
					t.Fatalf("the line %q: got %d, %v; want %d, %v", line, got, gotErr, want, err)
				}
			}
		}
	})
}
