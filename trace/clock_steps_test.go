package trace

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/trace/internal/text"
)

// readTimed reads 1,000 rows, each given as its key, position and time in ms.
func readTimed(t *testing.T, options Options, row func(i int) (key, pos, ms int)) (rows []Message, notes string) {
	t.Helper()
	var file strings.Builder
	file.WriteString("key,seq,arrival_ms\n")
	for i := range 1000 {
		key, pos, ms := row(i)
		fmt.Fprintf(&file, "%d,%d,%d\n", key, pos, ms)
	}
	got, err := Read(strings.NewReader(file.String()), options)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(got.Rows()), strings.Join(got.Notes, "\n")
}

func when(condition bool, n int) int {
	if condition {
		return n
	}
	return 0
}

func isInTimeOrder(rows []Message) bool {
	return slices.IsSortedFunc(rows, func(a, b Message) int { return int(a.Arrival.Sub(b.Arrival).Milliseconds()) })
}

func isMended(notes string) bool {
	return strings.Contains(notes, "setting aside") || strings.Contains(notes, "runs on")
}

func TestAClockStepIsToldFromASortedExport(t *testing.T) {
	random, uneven := rand.New(rand.NewPCG(1, 2)), make([]int, 1000)
	for i := 1; i < len(uneven); i++ {
		uneven[i] = uneven[i-1] + int(10*random.ExpFloat64())
	}
	for name, tc := range map[string]struct {
		isLog bool
		row   func(i int) (key, pos, ms int)
	}{
		"a step of 2 s":      {true, func(i int) (int, int, int) { return 0, i, 10*i - when(i >= 500, 2000) }},
		"a step of 1.5 rows": {true, func(i int) (int, int, int) { return 0, i, 1000*i - when(i >= 500, 1500) }},
		"at an uneven pace":  {true, func(i int) (int, int, int) { return 0, i, uneven[i] - when(i >= 300, 700) }},
		"with keys":          {true, func(i int) (int, int, int) { return i % 3, i / 3, 10*i - when(i >= 500, 2000) }},
		"one key at a time":  {true, func(i int) (int, int, int) { return i / 400, i % 400, 10*i - when(i >= 500, 200) }},
		"two clocks":         {true, func(i int) (int, int, int) { return 0, i, 10*i - when(i/25%2 == 1, 900) }},
		"a time of zero":     {true, func(i int) (int, int, int) { return 0, i, when(i != 500, 1e12+10*i) }},
		"late rows":          {false, func(i int) (int, int, int) { return 0, i, 10*i + when(i%97 == 50, 2000) }},
		"barely late rows":   {false, func(i int) (int, int, int) { return 0, i, 10*i + when(i%97 == 50, 11) }},
		"late and uneven":    {false, func(i int) (int, int, int) { return 0, i, uneven[i] + when(i%97 == 50, 60) }},
		"a late first row":   {false, func(i int) (int, int, int) { return 0, i, 10*i + when(i == 0, 500) }},
		"a resent burst":     {false, func(i int) (int, int, int) { return 0, i, max(10*i, when(i/20 == 9, 2500)) }},
		"noise":              {false, func(i int) (int, int, int) { return 0, i, 10*i + i*i*7919%200 }},
		"rounds of keys":     {false, func(i int) (int, int, int) { return i % 50, i / 50, i%50*100 + i/50*10 + when(i == 333, 30) }},
	} {
		rows, notes := readTimed(t, Options{}, tc.row)
		other, hint := FileOrder, "--row-order file"
		if tc.isLog {
			other, hint = TimeOrder, "--row-order time"
		}
		if (isInTimeOrder(rows) && !isMended(notes)) == tc.isLog || !strings.Contains(notes, hint) {
			t.Errorf("%s: %s", name, notes)
		}
		if rows, notes = readTimed(t, Options{RowOrder: other}, tc.row); (isInTimeOrder(rows) && !isMended(notes)) != tc.isLog {
			t.Errorf("%s, with %s: %s", name, hint, notes)
		}
	}
}

func TestOutliersAreSetAside(t *testing.T) {
	const day = 86_400_000
	for name, tc := range map[string]struct {
		ahead, swap int
		rows        []int
	}{
		"a day":                 {day, 1, []int{100}},
		"two seconds":           {2000, 1, []int{100}},
		"the first row":         {day, 1, []int{0}},
		"near the end":          {day, 1, []int{997}},
		"close together":        {day, 1, []int{100, 101, 102, 107, 600}},
		"in perfect order":      {day, 0, []int{100}},
		"a run":                 {day, 1, []int{100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111}},
		"behind":                {-day, 1, []int{100, 999}},
		"long before the first": {-365 * day, 1, []int{0}},
		"long after the last":   {365 * day, 0, []int{999}},
	} {
		rows, notes := readTimed(t, Options{}, func(i int) (int, int, int) {
			return 0, i ^ tc.swap, 10*i + when(slices.Contains(tc.rows, i), tc.ahead)
		})
		want := fmt.Sprintf("setting aside %s among the arrival times, the first at row %d,", text.Counted(len(tc.rows), "outlier"), tc.rows[0]+1)
		if row := rows[tc.rows[0]]; !isInTimeOrder(rows) || row.Pos != uint64(tc.rows[0]^tc.swap) || row.Origin != row.Arrival || !strings.Contains(notes, want) {
			t.Errorf("%s: %+v, %s", name, row, notes)
		}
	}
}

func TestEachOutlierCountsOnce(t *testing.T) {
	rows, notes := readTimed(t, Options{}, func(i int) (int, int, int) {
		return 0, i ^ 1, 10*i + when(i == 100, 86_400_000) + when(i == 101, 3_600_000)
	})
	if !isInTimeOrder(rows) || !strings.Contains(notes, "2 outliers among the arrival times, the first at row 101, which is 23h59m59.97s ahead") {
		t.Error(notes)
	}
}

func TestABadTimeDoesNotHideThatTheNewestIsFirst(t *testing.T) {
	for want, shift := range map[string]func(i int) int{
		"1 outlier among the arrival times, the first at row 900,": func(i int) int { return when(i == 100, 86_400_000) },
		"set back 1 time, first by 2s at row 500;":                 func(i int) int { return when(i < 500, 2000) },
	} {
		rows, notes := readTimed(t, Options{}, func(row int) (int, int, int) {
			i := 999 - row
			return 0, i ^ 1, 10*i + shift(i)
		})
		for i, row := range rows {
			if row.Pos != uint64(i^1) || !strings.Contains(notes, want) {
				t.Fatalf("arrival %d is %+v; %s", i, row, notes)
			}
		}
	}
}

func TestAPauseStays(t *testing.T) {
	rows, notes := readTimed(t, Options{}, func(i int) (int, int, int) { return 0, i ^ 1, 10*i + when(i >= 100, 3_600_000) })
	if got := rows[100].Arrival.Sub(rows[99].Arrival); isMended(notes) || got != time.Hour+10*time.Millisecond {
		t.Errorf("the pause is %v; %s", got, notes)
	}
}

func TestAClockThatWasSetBackRunsOn(t *testing.T) {
	const hour = 3_600_000
	for name, shift := range map[string]func(i int) int{
		"once":                func(i int) int { return when(i >= 100, -hour) },
		"by 60 rows":          func(i int) int { return when(i >= 100, -600) },
		"again and again":     func(i int) int { return i / 200 * -hour },
		"ahead for a while":   func(i int) int { return when(i/100 == 3, hour) },
		"behind for a while":  func(i int) int { return when(i/100 == 3, -hour) },
		"two clocks in turns": func(i int) int { return when(i/100%2 == 1, hour) - when(i >= 900, hour) },
	} {
		for _, swap := range []int{0, 1} {
			rows, notes := readTimed(t, Options{}, func(i int) (int, int, int) { return 0, i ^ swap, 10*i + shift(i) })
			for i, row := range rows {
				if row.Pos != uint64(i^swap) || row.Arrival.Sub(rows[0].Arrival) != time.Duration(i)*10*time.Millisecond || !strings.Contains(notes, "runs on") {
					t.Errorf("%s, swapped by %d: arrival %d is %+v; %s", name, swap, i, row, notes)
					break
				}
			}
		}
	}
}

func TestAStandstillThatMayBeNoStepIsADoubt(t *testing.T) {
	for name, c := range map[string]struct {
		row                  func(i int) (pos, ms int)
		inDoubt, inFileOrder bool // and with that order given
	}{
		"two logs, the later one first": {func(i int) (int, int) { return (i+500)%1000 ^ 1, (i + 500) % 1000 * 10 }, true, false},
		"a clock that stopped":          {func(i int) (int, int) { return i ^ 1, when(i < 700, 10*i) }, true, true},
		"a clock that was set back":     {func(i int) (int, int) { return i ^ 1, 10*i - when(i >= 700, 5000) }, false, false},
	} {
		file := "seq,arrival_ms\n"
		for i := range 1000 {
			pos, ms := c.row(i)
			file += fmt.Sprintf("%d,%d\n", pos, ms)
		}
		for order, want := range map[string]bool{"": c.inDoubt, FileOrder: c.inFileOrder, TimeOrder: false} {
			if got, err := Read(strings.NewReader(file), Options{RowOrder: order}); err != nil || (got.Doubt != "") != want {
				t.Errorf("%s, in order %q: got %q, %v", name, order, got.Notes, err)
			}
		}
	}
}

func TestKeysThatAreFlushedInTurnKeepTheirTimes(t *testing.T) {
	for _, jitter := range []int{0, 30} {
		file := tableOf("key,seq,arrival_ms", 2000, func(i int) string {
			n := i/200*100 + i%100
			return fmt.Sprintf("%d,%d,%d", i/100%2, n^when(n%50/2 == 20, 1), 20*n-when(n%100 == 50, jitter))
		})
		got, err := Read(strings.NewReader(file), Options{})
		want, _ := Read(strings.NewReader(file), Options{RowOrder: TimeOrder})
		if err != nil || isMended(strings.Join(got.Notes, "\n")) {
			t.Fatalf("got %+v, %v", got, err)
		}
		isRight := slices.Equal(slices.Collect(got.Rows()), slices.Collect(want.Rows()))
		if isRight != (jitter == 0) || isRight != (got.Doubt == "") {
			t.Errorf("with a jitter of %d ms: the doubt is %q; %q", jitter, got.Doubt, got.Notes)
		}
	}
}

func TestRowsThatMayBeLateAreADoubt(t *testing.T) {
	for name, c := range map[string]struct {
		ahead   func(i int) int
		inDoubt bool
	}{
		"six very late rows":   {func(i int) int { return when(i%500 == 250, 200_000) }, true},
		"a late burst":         {func(i int) int { return when(i/100 == 3, 30_000) }, true},
		"a long late burst":    {func(i int) int { return when(i/1000 == 1, 2000) }, true},
		"a few late rows":      {func(i int) int { return when(i%500 == 250, 200) }, false},
		"a time a day ahead":   {func(i int) int { return when(i == 250, 86_400_000) }, false},
		"a clock set back":     {func(i int) int { return when(i >= 700, -5000) }, false},
		"a pause, then a step": {func(i int) int { return when(i >= 300, 60_000) - when(i >= 700, 5000) }, false},
	} {
		file := tableOf("seq,arrival_ms", 3000, func(i int) string { return fmt.Sprintf("%d,%d", i, 10*i+c.ahead(i)) })
		for order, want := range map[string]bool{"": c.inDoubt, FileOrder: false, TimeOrder: false} {
			got, err := Read(strings.NewReader(file), Options{RowOrder: order})
			if err != nil || (got.Doubt != "") != want {
				t.Errorf("%s, in order %q: got %q, %v", name, order, got.Notes, err)
			}
		}
	}
}

func TestOutliersDoNotMoveAClockOfEventTimes(t *testing.T) {
	for file, want := range map[string][]int{
		"1 3 2 86400 4 6 5":       {1, 3, 3, 3, 4, 6, 6},
		"86400 1 3 2 4":           {1, 1, 3, 3, 4},
		"-1000000000 1 3 2 4":     {1, 1, 3, 3, 4},
		"1 2 3 86400 86401 86402": {1, 2, 3, 86400, 86401, 86402},
	} {
		got, err := Read(strings.NewReader("at_s\n"+strings.ReplaceAll(file, " ", "\n")), Options{Columns: Columns{Time: "at_s"}})
		if err != nil {
			t.Fatal(err)
		}
		var arrivals []int
		var events []string
		for row := range got.Rows() {
			arrivals = append(arrivals, int(row.Arrival/1e9))
			events = append(events, fmt.Sprint(int64(row.Origin/1e9)))
		}
		if !slices.Equal(arrivals, want) || strings.Join(events, " ") != file {
			t.Errorf("%s: the events %v arrive at %v", file, events, arrivals)
		}
	}
}

func TestAnOutlierDoesNotHoldBackItsPartition(t *testing.T) {
	var dump strings.Builder
	for i := range 100 {
		dump.WriteString(kcat(i%2, 10*i+when(i == 20, 86_400_000), `"k"`, fmt.Sprintf(`"payload":"{\"seq\":%d}"`, i)))
	}
	got, err := Read(strings.NewReader(dump.String()), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if rows := slices.Collect(got.Rows()); rows[99].Pos != 99 {
		t.Errorf("the last is %+v; %q", rows[99], got.Notes)
	}
}

func TestACaptureTakesARowOrder(t *testing.T) {
	file := []byte(rtpCapture(t, false))
	const firstSeconds = 24 // the offset, after the file's header
	file[firstSeconds+2]++  // 18 hours
	for order, want := range map[string]uint64{"": 65535, FileOrder: 65535, TimeOrder: 9} {
		got, err := Read(strings.NewReader(string(file)), Options{RowOrder: order})
		if err != nil {
			t.Fatal(err)
		}
		if rows := slices.Collect(got.Rows()); rows[0].Pos != want || !isInTimeOrder(rows) {
			t.Errorf("%q: %+v", order, rows)
		}
	}
}

func TestScatteredFallsOfARealClockAreLeftAlone(t *testing.T) {
	file, err := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("RESEQ_TRACES"), "../../shared/traces"), "lorawan.csv"))
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("set RESEQ_TRACES to a folder that holds lorawan.csv")
	} else if err != nil {
		t.Fatal(err)
	}
	got, err := Read(bytes.NewReader(file), Options{Columns: Columns{Arrival: "reported_at_ms"}})
	if err != nil {
		t.Fatal(err)
	}
	if notes := strings.Join(got.Notes, "\n"); got.Doubt != "" || isMended(notes) || !strings.Contains(notes, "steps backwards 13 times") {
		t.Errorf("the doubt is %q; %s", got.Doubt, notes)
	}
}
