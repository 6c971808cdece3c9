package trace

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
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
		if isInTimeOrder(rows) == tc.isLog || !strings.Contains(notes, hint) {
			t.Errorf("%s: %s", name, notes)
		}
		if rows, notes = readTimed(t, Options{RowOrder: other}, tc.row); (isInTimeOrder(rows) && !strings.Contains(notes, "wild")) != tc.isLog {
			t.Errorf("%s, with %s: %s", name, hint, notes)
		}
	}
}

func TestWildTimesAreSetAside(t *testing.T) {
	const day = 86_400_000
	for name, tc := range map[string]struct {
		ahead, swap int
		rows        []int
	}{
		"a day":            {day, 1, []int{100}},
		"two seconds":      {2000, 1, []int{100}},
		"the first row":    {day, 1, []int{0}},
		"near the end":     {day, 1, []int{997}},
		"close together":   {day, 1, []int{100, 101, 102, 107, 600}},
		"in perfect order": {day, 0, []int{100}},
	} {
		rows, notes := readTimed(t, Options{}, func(i int) (int, int, int) {
			return 0, i ^ tc.swap, 10*i + when(slices.Contains(tc.rows, i), tc.ahead)
		})
		want := fmt.Sprintf("setting aside %s, the first at row %d,", counted(len(tc.rows), "wild arrival time"), tc.rows[0]+1)
		if row := rows[tc.rows[0]]; !isInTimeOrder(rows) || row.Pos != uint64(tc.rows[0]^tc.swap) || row.Origin != row.Arrival || !strings.Contains(notes, want) {
			t.Errorf("%s: %+v, %s", name, row, notes)
		}
	}
}

func TestEachWildTimeCountsOnce(t *testing.T) {
	rows, notes := readTimed(t, Options{}, func(i int) (int, int, int) {
		return 0, i ^ 1, 10*i + when(i == 100, 86_400_000) + when(i == 101, 3_600_000)
	})
	if !isInTimeOrder(rows) || !strings.Contains(notes, "2 wild arrival times, the first at row 101, which is 23h59m59.98s ahead") {
		t.Error(notes)
	}
}

func TestABadTimeDoesNotHideThatTheNewestIsFirst(t *testing.T) {
	for want, shift := range map[string]func(i int) int{
		"1 wild arrival time, the first at row 900,": func(i int) int { return when(i == 100, 86_400_000) },
		"stands still for 199 rows from row 500,":    func(i int) int { return when(i < 500, 2000) },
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

func TestAPauseOrAStepIsNotWild(t *testing.T) {
	for shift, want := range map[int]string{3_600_000: `from "key"`, -3_600_000: "stands still for 900 rows from row 101"} {
		_, notes := readTimed(t, Options{}, func(i int) (int, int, int) { return 0, i ^ 1, 10*i + when(i >= 100, shift) })
		if strings.Contains(notes, "wild") || !strings.Contains(notes, want) {
			t.Errorf("%d: %s", shift, notes)
		}
	}
}

func TestAWildTimeDoesNotHoldBackItsPartition(t *testing.T) {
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
	file := []byte(capture(t, false))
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
