package inspect_test

import (
	"runtime"
	"testing"

	"github.com/reseq/reseq/cmd/reseq/internal/inspect"
	"github.com/reseq/reseq/scenarios"
)

func TestMemoryIsAsDocumented(t *testing.T) {
	const messages = 50_000
	for name, tc := range map[string]struct {
		source scenarios.Source
		most   uint64
	}{
		"plain":              {scenarios.Source{}, 60},
		"on a partition":     {scenarios.Source{Keys: []string{""}, Recording: scenarios.Recording{Partitions: []string{"0"}}}, 60 + 9},
		"overlapping ranges": {scenarios.Source{HasRanges: true}, 60 + 21},
	} {
		tc.source.Messages = func(yield func(scenarios.Message) bool) {
			for i := range uint64(messages) {
				m := scenarios.Message{Pos: i << 32, Count: 1}
				if tc.source.HasRanges {
					m.Count = 3 << 31
				}
				if !yield(m) {
					return
				}
			}
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if _, err := inspect.Run(&tc.source); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		if got := (after.TotalAlloc - before.TotalAlloc) / messages; got > tc.most {
			t.Errorf("%s: %d bytes a message, want at most %d", name, got, tc.most)
		}
	}
}
