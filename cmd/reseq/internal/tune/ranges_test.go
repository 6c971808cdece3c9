package tune_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/reseq/reseq/cmd/reseq/internal/tune"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/ringbuf"
	"github.com/reseq/reseq/scenarios"
)

// unsent counts, one by one, the positions that came and those of them that were never sent.
func unsent(t *testing.T, source *scenarios.Source) (dropped, came int) {
	t.Helper()
	seen := map[scenarios.Kind]map[[2]uint64]bool{scenarios.Push: {}, scenarios.Send: {}}
	if _, err := scenarios.Replay(source, func() engine.Buffer[[1]uint64] { return ringbuf.New[[1]uint64]() }, func(e scenarios.Event) error {
		for i := uint64(0); seen[e.Kind] != nil && i < e.Count; i++ {
			seen[e.Kind][[2]uint64{uint64(e.Key), e.Pos + i}] = true
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return len(seen[scenarios.Push]) - len(seen[scenarios.Send]), len(seen[scenarios.Push])
}

func TestDropsOfRangesCountPositions(t *testing.T) {
	for _, more := range []string{"", "keys = 3"} {
		source := scenario(t, "range = 4\nfeeds = 2\nrecut = true\nfeed_lag = '50ms'\nheartbeat_every = 5\n"+more)
		source.Messages, source.IsSimulated = tune.Head(3000, source.Messages), false
		tuning := run(t, source, tune.Objective{MaxDrop: 0.01})
		for _, p := range append(tuning.Frontier[0].Points, tuning.Best, tuning.Recommended) {
			if dropped, came := unsent(t, p.Source); p.Result.Drops != uint64(dropped) || p.DropShare() != float64(dropped)/float64(came) {
				t.Errorf("%q, %s: got %d (%v), want %d of %d", more, p.Flags(), p.Result.Drops, p.DropShare(), dropped, came)
			}
		}
		if h := tuning.Hindsight; h.Skipped+h.DroppedLate != 0 || tuning.Frontier[0].Points[0].Result.Drops != 0 || tuning.Best.Result.Drops == 0 {
			t.Errorf("%q: hindsight %+v, best %s", more, h, tuning.Best.Outcome())
		}
		if code := tuning.Recommended.Go(); !strings.Contains(code, "Count: ") || !strings.Contains(code, "e.Expect(") {
			t.Errorf("%q: got %s", more, code)
		}
	}
}

func TestAStaleRangeIsADropUnlessItsPositionsWereSent(t *testing.T) {
	source := scenario(t, "range = 4\nfeeds = 2\nrecut = true\nrestart_every = 200\nepochs = true")
	source.Messages, source.IsSimulated = tune.Head(3000, source.Messages), false
	got := run(t, source, tune.Objective{})
	if got.Best != nil || !strings.Contains(got.Cause(), "after their epoch had ended") {
		t.Fatalf("got %+v, as %q", got.Best, got.Cause())
	}
	if r := got.Nearest[len(got.Nearest)-1].Point.Result; r.Drops == 0 || r.Drops >= 4*r.DroppedStale {
		t.Errorf("%d positions are dropped with %d stale ranges", r.Drops, r.DroppedStale)
	}
}

func TestAHeartbeatStartsTheWait(t *testing.T) {
	at := func(n int64) engine.Time { return engine.Time(n * int64(ms)) }
	source := &scenarios.Source{HasRanges: true, Messages: slices.Values([]scenarios.Message{
		{Pos: 0, Count: 3, Payload: 1}, {Pos: 5, Arrival: at(10), IsHeartbeat: true}, {Pos: 3, Count: 2, Arrival: at(510), Payload: 2}, {Pos: 5, Count: 1, Arrival: at(900), Payload: 3},
		{Pos: 6, Count: 1, Arrival: at(910), Payload: 4},
	})}
	if best := run(t, source, tune.Objective{}).Best; best == nil || best.MaxWait != 500*ms {
		t.Errorf("got %+v", best)
	}
}
