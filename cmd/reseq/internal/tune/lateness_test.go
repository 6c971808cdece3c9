package tune_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/reseq/reseq/cmd/reseq/internal/replay"
	"github.com/reseq/reseq/cmd/reseq/internal/tune"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
	"github.com/reseq/reseq/trace"
)

func byTime(t *testing.T, name string, s tune.Settings) *scenarios.Source {
	t.Helper()
	source, err := scenarios.Open(name, scenarios.Options{
		Messages: new(int64(5000)), Trace: trace.Options{Columns: trace.Columns{Time: "origin"}},
		Settings: map[string]string{"max-wait": s.MaxWait.String(), "capacity": fmt.Sprint(cmp.Or(s.Capacity, 1<<20)), "lateness": s.Lateness.String()},
	})
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func meetsByTime(t *testing.T, name string, s tune.Settings, o tune.Objective) bool {
	t.Helper()
	r, err := replay.Run(byTime(t, name, s), nil)
	if err != nil {
		t.Fatal(err)
	}
	return float64(r.Dropped) <= o.MaxDrop*float64(r.Pushed) && r.Wait.Max <= cmp.Or(o.MaxDelay, r.Wait.Max) &&
		r.Wait.P99 <= cmp.Or(o.P99Delay, r.Wait.P99) && r.PeakHeld <= cmp.Or(o.MaxHeld, r.PeakHeld)
}

func TestTheLatenessIsTheLeastThatMeetsTheObjective(t *testing.T) {
	for name, objectives := range map[string][]tune.Objective{
		"heavy-tail":    {{}, {MaxDrop: 0.01}},
		"skewed-clocks": {{}, {MaxDrop: 0.01}, {MaxDrop: 0.01, MaxDelay: 335 * ms}, {MaxDrop: 0.01, P99Delay: 335 * ms}, {MaxDrop: 0.02, MaxHeld: 180}},
	} {
		for _, o := range objectives {
			tuning := run(t, byTime(t, name, tune.Settings{}), o)
			if tuning.Best == nil || !meetsByTime(t, name, tuning.Best.Settings, o) || !meetsByTime(t, name, tuning.Recommended.Settings, o) {
				t.Fatalf("%s, %s: got %+v", name, o, tuning.Best)
			}
			less := tuning.Best.Settings
			if less.Lateness -= less.Lateness / 50; meetsByTime(t, name, less, o) {
				t.Errorf("%s, %s: %v is enough, and it found %v", name, o, less.Lateness, tuning.Best.Lateness)
			}
		}
	}
}

func TestTheNearestObjectivesByTimeCanBeMet(t *testing.T) {
	tuning := run(t, byTime(t, "skewed-clocks", tune.Settings{}), tune.Objective{MaxDrop: 0.001, MaxDelay: 100 * ms})
	if tuning.Best != nil || len(tuning.Nearest) != 2 {
		t.Fatalf("got %+v and %+v", tuning.Best, tuning.Nearest)
	}
	for _, a := range tuning.Nearest {
		if !meetsByTime(t, "skewed-clocks", a.Point.Settings, a.Objective) {
			t.Errorf("%s misses %s", a.Point.Flags(), a.Objective)
		}
	}
}

func TestHindsightByTimeWaitsOnlyForEarlierTimes(t *testing.T) {
	source := byTime(t, "skewed-clocks", tune.Settings{})
	var (
		sentAt         engine.Time
		total, longest time.Duration
	)
	sorted := slices.SortedStableFunc(source.Messages, func(a, b scenarios.Message) int { return cmp.Compare(a.Origin, b.Origin) })
	for _, m := range sorted {
		sentAt = max(sentAt, m.Arrival)
		total, longest = total+sentAt.Sub(m.Arrival), max(longest, sentAt.Sub(m.Arrival))
	}
	mean := total / time.Duration(len(sorted))
	if got := run(t, source, tune.Objective{MaxDrop: 0.01}).Hindsight.Wait; got.Max != longest || (got.Mean-mean).Abs() > time.Microsecond {
		t.Errorf("got %+v, want a mean of %v and a longest of %v", got, mean, longest)
	}
}
