package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reseq/reseq/cmd/reseq/internal/replay"
	"github.com/reseq/reseq/cmd/reseq/internal/tune"
)

// traceWithRowsAhead writes the same 5,000 rows each time, with the times of some a day ahead.
func traceWithRowsAhead(t *testing.T, isAhead func(row int) bool) string {
	random, rows := rand.New(rand.NewPCG(1, 1)), make([][2]int, 5000)
	for pos := range rows {
		rows[pos] = [2]int{pos, 10*pos + random.IntN(200)}
	}
	slices.SortStableFunc(rows, func(a, b [2]int) int { return a[1] - b[1] })
	var text strings.Builder
	text.WriteString("seq,arrival_ms\n")
	for i, row := range rows {
		if isAhead(i) {
			row[1] += 86_400_000
		}
		fmt.Fprintf(&text, "%d,%d\n", row[0], row[1])
	}
	name := filepath.Join(t.TempDir(), "trace.csv")
	if err := os.WriteFile(name, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func noRow(int) bool { return false }

func TestTuneIsNotMisledByAWildTime(t *testing.T) {
	tuned := runJSON[struct{ Recommended struct{ Flags string } }](t, "tune", traceWithRowsAhead(t, func(row int) bool { return row == 100 }))
	got := runJSON[replay.Summary](t, append([]string{"replay", traceWithRowsAhead(t, noRow)}, strings.Fields(tuned.Recommended.Flags)...)...)
	if got.MaxWaitMs < 100 || got.MaxWaitMs > 400 || got.Dropped > 5 {
		t.Errorf("%s drops %d of the trace with its true times", tuned.Recommended.Flags, got.Dropped)
	}
}

func TestAClockThatStandsStillChecksNoWait(t *testing.T) {
	for name, c := range map[string]struct {
		isAhead   func(row int) bool
		isChecked bool
	}{
		"a step back":         {func(row int) bool { return row < 100 }, false},
		"20 wild rows":        {func(row int) bool { return row >= 100 && row < 120 }, false},
		"a step near the end": {func(row int) bool { return row < 4900 }, true},
	} {
		trace := traceWithRowsAhead(t, c.isAhead)
		check := runJSON[struct{ Check tune.Check }](t, "tune", trace).Check
		if check.Passed != c.isChecked || strings.Contains(check.Caveat, "stands still") == c.isChecked {
			t.Errorf("%s: got %+v", name, check)
		}
		output, err := exec.Command("reseq", "tune", traceWithRowsAhead(t, noRow), "--check-on", trace).CombinedOutput()
		if (err == nil) != c.isChecked || strings.Contains(string(output), "cannot check a wait") == c.isChecked {
			t.Errorf("%s, with --check-on: got %v, %s", name, err, output)
		}
	}
}
