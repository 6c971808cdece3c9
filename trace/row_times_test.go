package trace

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEachTimeColumnHasItsOwnUnit(t *testing.T) {
	for file, unit := range map[string]string{
		"seq,origin_us,arrival\n1,200000,305":                     "ms",
		"seq,origin,arrival_ms\n1,0.2,305":                        "s",
		"seq,origin_us,arrival_ms\n1,200000,305":                  "ms",
		"seq,origin,arrival_ms\n1,1743429909,1743429909105":       "",
		"seq,origin,arrival_s\n1,1743429909000,1743429909.105":    "",
		"seq,origin,arrival_ns\n1,1500000000,1605000000":          "",
		"seq,origin,origin_time,arrival_ms\n1,Paris,200,305":      "",
		"seq,origin,ts\n1,1743429909000,2025-03-31 14:05:09.105Z": "",
	} {
		got, err := Read(strings.NewReader(file), Options{TimeUnit: unit})
		if err != nil {
			t.Errorf("%q: %v", file, err)
		} else if row := slices.Collect(got.Rows())[0]; row.Arrival.Sub(row.Origin) != 105*time.Millisecond || len(got.Notes) != 1 {
			t.Errorf("%q: a delay of %v, and notes %q", file, row.Arrival.Sub(row.Origin), got.Notes)
		}
	}
}

func TestADoubtfulOriginGetsANote(t *testing.T) {
	for cell, want := range map[string]string{
		"eu-west":             `column "origin" is ignored, as "eu-west" in it`,
		"192.168.100.101":     "is more than a day from its arrival",
		"2025-03-31 14:05:09": "is more than a day from its arrival",
	} {
		got, err := Read(strings.NewReader("seq,origin,ts_ms\n1,"+cell+",5"), Options{})
		if err != nil || len(got.Notes) != 2 || !strings.Contains(got.Notes[1], want) {
			t.Errorf("%s: got %+v, %v", cell, got, err)
		}
	}
}

func TestTimesThatCannotBeMeantAreRefused(t *testing.T) {
	const typo = `"1O" in column "origin`
	for _, tc := range []struct {
		file    string
		options Options
		want    string
	}{
		{"seq,origin_ms,ts_ms\n1,1O,5", Options{}, typo},
		{"seq,origin,ts_ms\n1,1,5\n2,1O,6", Options{}, "--origin none"},
		{"seq,origin,ts_ms\n1,1O,5", Options{Columns: Columns{Origin: "origin"}}, typo},
		{"seq,ts_ms\n1,5", Options{TimeUnit: "s"}, `--time-unit is s, but the name "ts_ms" says ms`},
		{"seq,sent_ms\n1,5", Options{Columns: Columns{Origin: "sent_ms"}, Period: time.Second}, "--origin cannot be compared"},
	} {
		if _, err := Read(strings.NewReader(tc.file), tc.options); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%q: got %v", tc.file, err)
		}
	}
}
