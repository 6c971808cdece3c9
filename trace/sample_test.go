package trace

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// outcome is what the columns were taken for, or the error.
func outcome(file string, options Options) string {
	got, err := Read(strings.NewReader(file), options)
	if err != nil {
		return err.Error()
	}
	return got.Columns
}

func TestAColumnHoldsPositionsOnlyIfItCounts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rising := func(least, spread int) func(int) string {
		pos := 0
		return func(int) string {
			pos += least + random.IntN(spread)
			return fmt.Sprint(pos)
		}
	}
	shuffled := random.Perm(5000)
	const byPosition, byTime = `position from "a.pos"`, `event time from "ts"`
	for _, tc := range []struct {
		name, want string
		value      func(row int) string
	}{
		{"plain", byPosition, rising(1, 1)},
		{"one in fifty", byPosition, rising(1, 100)},
		{"by tens", byPosition, rising(10, 1)},
		{"shuffled", byPosition, func(row int) string { return fmt.Sprint(shuffled[row]) }},
		{"among control packets", byPosition, func(row int) string { return []string{fmt.Sprint(row / 20), "null"}[min(row%20, 1)] }},
		{"by tens, swapped", byPosition, func(row int) string { return fmt.Sprint(10 * (row ^ when(row%8 < 2, 1))) }},
		{"by tens, with loss", byPosition, func(row int) string { return fmt.Sprint(10 * (3*row + random.IntN(3))) }},
		{"in step with the clock", byPosition, func(row int) string { return fmt.Sprint(20 * row) }},
		{"offsets", byTime, rising(200, 500)},
		{"text", byTime, func(int) string { return `"[1,2]"` }},
		{"one odd row", byTime, func(row int) string { return []string{"7", "null"}[min(row, 1)] }},
		{"times", `event time from "a.pos"`, func(row int) string { return fmt.Sprint(1741183509000 + 20*row + random.IntN(15)) }},
	} {
		var file strings.Builder
		for row := range 2000 {
			fmt.Fprintf(&file, `{"a":{"pos":%s},"ts":%d}`+"\n", tc.value(row), 1741183509000+20*row)
		}
		want := strings.Replace(tc.want, byTime, `line 1: column "a.pos" does not behave as a counter`, 1) // as ts is the arrival
		if got := outcome(file.String(), Options{}); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", tc.name, got)
		}
		if want = tc.want; tc.name == "among control packets" { // a sort must put those in order too
			want = byTime
		}
		if r, _, err := readLines(strings.NewReader(file.String()), Options{}); err != nil || !strings.HasPrefix(r.Layout().Columns, want) {
			t.Errorf("%s, for order only: got %+v, %v", tc.name, r, err)
		}
		if tc.name != "offsets" && tc.name != "times" {
			continue
		}
		if got := outcome(file.String(), Options{By: ByPosition}); !strings.Contains(got, `--position "a.pos"`) {
			t.Errorf("%s, by position: got %s", tc.name, got)
		}
		if got := outcome(file.String(), Options{Columns: Columns{Position: "a.pos"}}); !strings.HasPrefix(got, byPosition) {
			t.Errorf("%s, named: got %s", tc.name, got)
		}
	}
}

// tableOf has the rows that a function gives.
func tableOf(header string, rows int, row func(i int) string) string {
	var file strings.Builder
	file.WriteString(header + "\n")
	for i := range rows {
		file.WriteString(row(i) + "\n")
	}
	return file.String()
}

func TestOffsetsGiveWayOnlyToEventTimesThatFall(t *testing.T) {
	for _, tc := range []struct {
		header, want string
		swap         int
	}{
		{"pos,event_time_ms,arrival_ms", `event time from "event_time_ms"`, 1},
		{"pos,event_time_ms,arrival_ms", "does not behave as a counter", 0},
		{"pos,timestamp_ms,other", "does not behave as a counter", 1},
	} {
		file := tableOf(tc.header, 100, func(i int) string { return fmt.Sprintf("%d,%d,%d", 500*i+i*i*i%397, i^tc.swap, i) })
		if got := outcome(file, Options{}); !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestACounterIsNotTakenForTimes(t *testing.T) {
	const start = 1_700_000_000
	random, pos := rand.New(rand.NewPCG(1, 2)), 0
	lossy := func(first, msApart int) func(int) string {
		return func(int) string {
			for pos++; random.IntN(100) < 85; {
				pos++
			}
			return fmt.Sprintf("%d,%d", first+pos, 1000*start+msApart*pos)
		}
	}
	for name, file := range map[string]string{
		"heavy loss at 1 Hz":       tableOf("seq,ts", 600, lossy(0, 1000)),
		"heavy loss at 1 kHz":      tableOf("seq,ts", 600, lossy(0, 1)),
		"heavy loss, from a clock": tableOf("seq,ts", 600, lossy(1000*start, 20)),
		"three copies, from a clock": tableOf("seq,ts", 1500, func(i int) string {
			return fmt.Sprintf("%d,%d", start+i/3, 1000*(start+i/3)+i%3*5)
		}),
		"after many control rows": tableOf("seq,ts", 34_000, func(i int) string {
			return fmt.Sprintf("%s,%d", []string{"", fmt.Sprint(i)}[when(i >= 30_000, 1)], 1000*start+i)
		}),
	} {
		for _, options := range []Options{{}, {Columns: Columns{Position: "seq"}}} {
			if got, err := Read(strings.NewReader(file), options); err != nil || got.ByTime || got.Doubt != "" {
				t.Errorf("%s: got %+v, %v", name, got, err)
			}
		}
	}
	late := "seq,ts\n" + strings.Repeat(",1700000000000\n", 30_000) + "1,1700000000001\n"
	if r, err := Open(strings.NewReader(late), Options{OrderOnly: true}); err != nil || !r.ByTime {
		t.Errorf("control rows fill the sample, for order only: got %+v, %v", r, err)
	}
	seconds := tableOf("seq,ts", 1500, func(i int) string { return fmt.Sprintf("%d,%d", start+i/3, 1000*start+i*1000/3) })
	if got := outcome(seconds, Options{}); !strings.HasPrefix(got, `event time from "seq"`) {
		t.Errorf("three messages a second: got %s", got)
	}
}

func TestAWrapOutOfRangeIsRefused(t *testing.T) {
	for _, bits := range []int{-1, 64, 1000} {
		if got := outcome("seq,last,ts_ms\n1,2,3\n3,4,5\n", Options{Wrap: bits}); !strings.Contains(got, "--wrap is") {
			t.Errorf("%d bits: got %s", bits, got)
		}
	}
}

func TestWhatHasNoPositionsIsReadByTime(t *testing.T) {
	const log = "2025-03-05 14:05:09 a\n2025-03-05 14:05:11 b\n2025-03-05 14:05:10 c\n"
	const odd = `{"file":{"pos":7},"ts":1741183509}` + "\n"
	for name, file := range map[string]string{
		"a log":                 log,
		"an odd object first":   odd + log,
		"an odd object last":    log + odd,
		"objects with no order": threeRows(`SEC INFO {"a":1}`),
		"a table":               "id,ts\n" + threeRows("SEQ,MS"),
		"a first row with none": "ts,v\n,no clock yet\n" + threeRows("MS,SEQ"),
		"journald":              threeRows(`{"__SEQNUM":"SEQ","__REALTIME_TIMESTAMP":"MS000","__MONOTONIC_TIMESTAMP":"5"}`),
		"MongoDB":               threeRows(`{"t":{"$date":"2024-03-05TCLOCK+00:00"},"s":"I","id":SEQ}`),
		"Zeek":                  "#path\tconn\n#fields\tts\tuid\n#types\ttime\tstring\n" + threeRows("SEC\tCSEQ") + "#close\t2024-03-05-09-11-14\n",
	} {
		got, err := Read(strings.NewReader(file), Options{})
		if err != nil || !got.ByTime || got.len != 3 {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
		r, lines, err := readLines(strings.NewReader(file), Options{})
		if rows := slices.DeleteFunc(lines, func(l Row) bool { return l.Kind != Ordered }); err != nil || !r.ByTime || len(rows) != 3 {
			t.Errorf("%s, for order only: got %+v, %v", name, rows, err)
		}
	}
}

func TestAColumnIsAppliedIfItsNameAndItsValuesFit(t *testing.T) {
	for _, tc := range []struct{ column, rows, want string }{
		{"tcp.len", "1,100 101,1460 3021,7 1561,1460 3028,9", "[100 1460 7 1460 9]"},
		{"last_seq", "1,4 5,5 6,20 21,30 40,41 42,50 51,52", "[4 1 15 10 2 9 2]"},
		{"u", "1,4 5,5 6,20 21,30 40,41 42,50 51,52", "[1 1 1 1 1 1 1]"},
		{"retry_count", "1,0 1,1 2,0 2,1 3,0 3,1", "[1 1 1 1 1 1]"},
		{"retry_count", "1,1 2,0 2,1 3,1", "[1 1 1 1]"},
		{"hop_count", "0,2 2,2 4,2 6,2 8,2", "[1 1 1 1 1]"},
		{"delta", "1,2 3,1 4,3 7,2 9,1", "[1 1 1 1 1]"},
		{"port", "0,1 0,2 2,1 2,2 4,1 4,2 6,1 6,2", "[1 1 1 1 1 1 1 1]"},
		{"MsgCount", "1,1 2,0 2,1 3,1", "[1 0 1 1]"},
		{"count", "1,8 9,65535 9,65535", "[8 0 0]"},
		{"count", "1,8 9,65535 65544,8", "[8 65535 8]"},
		{"count", "1,3 2,2 3,2 4,1 5,0 6,2 8,3 9,2", "[1 1 1 1 1 1 1 1]"},
		{"copy", "1,1 2,2 3,3 5,5 6,6", "[1 1 1 1 1]"},
		{"flag", "1,0 1,0 1,0 2,0 2,0 2,0", "[1 1 1 1 1 1]"},
		{"feed", "1,0 1,1 2,0 2,1 3,0 3,1", "[1 1 1 1 1 1]"},
	} {
		counts := func(options Options) string {
			options.Period = time.Second
			got, err := Read(strings.NewReader("seq,"+tc.column+"\n"+strings.ReplaceAll(tc.rows, " ", "\n")), options)
			if err != nil {
				return err.Error()
			}
			var counts []uint64
			for m := range got.Rows() {
				counts = append(counts, m.Count)
			}
			return fmt.Sprint(counts)
		}
		if got := counts(Options{}); !strings.HasSuffix(got, tc.want) {
			t.Errorf("%s: got %s, want %s", tc.rows, got, tc.want)
		}
		if got := counts(Options{Columns: Columns{Count: "none"}}); strings.Trim(got, "[1 ]") != "" {
			t.Errorf("%s, with none: got %s", tc.rows, got)
		}
	}
}

func TestNamesOfRangesMayShareTheirParent(t *testing.T) {
	for header, want := range map[string]bool{"moldudp64.sequence,moldudp64.count": true, "a.seq,retry.count": false} {
		position, _, _ := strings.Cut(header, ",")
		got, err := Read(strings.NewReader(header+"\n1,2\n3,4\n7,2\n9,1\n"), Options{Columns: Columns{Position: position}, Period: time.Second})
		if err != nil || got.HasCounts != want || !strings.Contains(strings.Join(got.Notes, "\n"), "--count") {
			t.Errorf("%s: got %+v, %v", header, got, err)
		}
	}
}

func TestHugeRowsTakeLittleMemory(t *testing.T) {
	const header = "seq,ts_ms\n"
	commas := strings.Repeat(",", 15e6)
	for _, tc := range []struct{ file, want string }{
		{header + "1,2" + commas + "x\n", "line 2: the row has 15000002 cells"},
		{header + `"1",2` + commas + "\n", `position from "seq"`},
		{header + "1,\"2\n" + strings.Repeat("x\n", 9e6), "line 2: the row is longer than 16 MiB, or a quote is not closed"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := outcome(tc.file, Options{})
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; !strings.HasPrefix(got, tc.want) || allocated > 100<<20 {
			t.Errorf("got %s, with %d MiB; want %s", got, allocated>>20, tc.want)
		}
	}
}

func TestNextAllocatesNothingForARow(t *testing.T) {
	for _, file := range []string{
		strings.Repeat("2025-03-05T14:05:09.250Z a line\n", 3000),
		"key,seq,note\n" + strings.Repeat("a,7,\"x, y\"\n", 3000),
		strings.Repeat(`{"ts":1741183509250,"note":"x"}`+"\n", 3000),
	} {
		r, err := Open(strings.NewReader(file), Options{OrderOnly: true})
		if err != nil {
			t.Fatal(err)
		}
		var row Row
		if allocations := testing.AllocsPerRun(2000, func() { err = r.Next(&row) }); allocations > 0 || err != nil || row.Kind != Ordered {
			t.Errorf("%.20q: %v allocations, %+v, %v", file, allocations, row, err)
		}
	}
}

func TestDaysThatCouldBeMonthsAreRefused(t *testing.T) {
	if _, _, err := readLines(strings.NewReader("01/02/2025 10:00:00 a\n02/01/2025 10:00:00 b\n"), Options{}); err == nil || !strings.Contains(err.Error(), "--time-format") {
		t.Errorf("got %v", err)
	}
}
