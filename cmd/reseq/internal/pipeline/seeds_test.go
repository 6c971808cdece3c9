//go:build !race

// A run has one goroutine, so the race detector would only make these seeds slow.

package pipeline

import (
	"flag"
	"testing"

	"github.com/reseq/reseq/internal/testsize"
)

var seeds = flag.Uint64("seeds", 200, "how many seeds to run each pipeline with")

// harm is what each naive side must show, with every seed: the fault that its story tells of.
func harm(name string, s Side) int {
	switch name {
	case "poison", "outbox", "auto-commit":
		return s.Lost
	case "producer-retries", "rebalance":
		return min(s.Violations, s.Repeated)
	}
	return s.Violations
}

func TestNaiveFailsAndProtectedHolds(t *testing.T) {
	for _, name := range Names() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range testsize.Sample(*seeds) {
				results, err := Run(seed, name)
				if err != nil {
					t.Fatal(err)
				}
				r := results[0]
				if results.Check() != nil || name == "poison" && r.Protected.DeadLettered != 3 {
					t.Fatalf("seed %d: protected %+v, global %+v", seed, r.Protected, r.Global)
				}
				if harm(name, r.Naive) == 0 {
					t.Fatalf("seed %d: naive %+v", seed, r.Naive)
				}
			}
		})
	}
}
