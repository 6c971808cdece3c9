package tune

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
)

func TestSearchNearFindsTheAnswerFromAnyGuess(t *testing.T) {
	for n := range 20 {
		for want := range n + 1 {
			for guess := range n + 1 {
				calls := 0
				got := searchNear(guess, n, func(i int) bool {
					calls++
					return i >= want && i < n
				})
				if got != want || guess == want && calls > 2 {
					t.Fatalf("of %d, from %d: got %d in %d calls, want %d", n, guess, got, calls, want)
				}
			}
		}
	}
}

// noisyData loses 1% of 10,000 messages. The noise is one for the first 1,000, and another for the rest.
func noisyData(early, late int) *data {
	random := rand.New(rand.NewPCG(1, 1))
	var messages []scenarios.Message
	for i := range 10_000 {
		noise := late
		if i < 1000 {
			noise = early
		}
		if random.IntN(100) > 0 {
			messages = append(messages, scenarios.Message{Pos: uint64(i), Count: 1, Arrival: engine.Time(1000*i + random.IntN(noise))})
		}
	}
	slices.SortFunc(messages, func(a, b scenarios.Message) int { return int(a.Arrival - b.Arrival) })
	return newData(scenarios.Source{}, slices.Values(messages), &shared{progress: &progress{step: func() {}}})
}

func TestAMisleadingSampleChangesNoResult(t *testing.T) {
	results := func(d *data) (found []Settings) {
		for _, curve := range d.frontier() {
			for _, p := range curve.Points {
				found = append(found, p.Settings)
			}
		}
		return append(found, d.tightest(Objective{}).Settings, d.tightest(Objective{MaxDrop: 0.01}).Settings)
	}
	for _, noise := range [][2]int{{2000, 80_000}, {80_000, 5000}} {
		sampled := noisyData(noise[0], noise[1])
		sampled.sample = sampled.of(Head(500, sampled.source.Messages))
		if got, want := results(sampled), results(noisyData(noise[0], noise[1])); !slices.Equal(got, want) {
			t.Errorf("noise %v: got %v, want %v", noise, got, want)
		}
	}
}

func TestAMessageCanBeSentHoweverManyOvertookIt(t *testing.T) {
	const messages = 40_000
	for _, isKeyed := range []bool{false, true} {
		d := newData(scenarios.Source{Keyed: isKeyed}, func(yield func(scenarios.Message) bool) {
			for i := range uint64(messages) {
				if !yield(scenarios.Message{Pos: (i + 1) % messages, Count: 1, Arrival: engine.Time(i)}) {
					return
				}
			}
		}, &shared{progress: &progress{step: func() {}}})
		if d.hindsight.Sent != messages || d.hindsight.PeakHeld != messages-1 {
			t.Errorf("keyed %t: %d can be sent, with %d held", isKeyed, d.hindsight.Sent, d.hindsight.PeakHeld)
		}
	}
}
