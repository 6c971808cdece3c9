package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reseq/reseq/internal/replay"
)

func TestTuneIsNotMisledByAWildTime(t *testing.T) {
	random, rows := rand.New(rand.NewPCG(1, 1)), make([][2]int, 5000)
	for pos := range rows {
		rows[pos] = [2]int{pos, 10*pos + random.IntN(200)}
	}
	slices.SortStableFunc(rows, func(a, b [2]int) int { return a[1] - b[1] })
	write := func() string {
		var text strings.Builder
		text.WriteString("seq,arrival_ms\n")
		for _, row := range rows {
			fmt.Fprintf(&text, "%d,%d\n", row[0], row[1])
		}
		name := filepath.Join(t.TempDir(), "trace.csv")
		if err := os.WriteFile(name, []byte(text.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		return name
	}
	clean := write()
	rows[100][1] += 86_400_000
	tuned := runJSON[struct{ Recommended struct{ Flags string } }](t, "tune", write())
	got := runJSON[replay.Summary](t, append([]string{"replay", clean}, strings.Fields(tuned.Recommended.Flags)...)...)
	if got.MaxWaitMs < 100 || got.MaxWaitMs > 400 || got.Dropped > 5 {
		t.Errorf("%s drops %d of the trace with its true times", tuned.Recommended.Flags, got.Dropped)
	}
}
