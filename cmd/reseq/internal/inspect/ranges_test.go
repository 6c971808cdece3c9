package inspect_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/reseq/reseq/cmd/reseq/internal/inspect"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
	"github.com/reseq/reseq/trace"
)

// byPositions works out the figures one position at a time.
func byPositions(rows []scenarios.Message) string {
	ever, came := map[uint64]bool{}, map[uint64]bool{}
	lowest, end := rows[0].Pos, uint64(0)
	for _, m := range rows {
		lowest, end = min(lowest, m.Pos), max(end, m.Pos+m.Count)
		for i := range m.Count {
			ever[m.Pos+i] = true
		}
	}
	var firsts []scenarios.Message
	var messages, reordered, extent int
	var occupancy []float64
	for _, m := range rows {
		var fresh []uint64
		for pos := m.Pos; pos < m.Pos+m.Count; pos++ {
			if !came[pos] {
				came[pos], fresh = true, append(fresh, pos)
			}
		}
		if messages += int(min(m.Count, 1)); fresh == nil {
			continue
		}
		if j := slices.IndexFunc(firsts, func(earlier scenarios.Message) bool { return earlier.Pos > fresh[0] }); j >= 0 {
			reordered, extent = reordered+1, max(extent, len(firsts)-j)
		}
		firsts = append(firsts, m)
		next, held := lowest, 0
		for next < end && came[next] == ever[next] {
			next++
		}
		for _, first := range firsts {
			if first.Pos > next {
				held++
			}
		}
		occupancy = append(occupancy, make([]float64, max(held+1-len(occupancy), 0))...)
		occupancy[held]++
	}
	for i := range occupancy {
		occupancy[i] /= float64(len(firsts))
	}
	return fmt.Sprint(messages, len(rows)-messages, len(ever), int(end-lowest)-len(ever), messages-len(firsts), reordered, extent, occupancy)
}

func TestRangesAgreeWithACountByPosition(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		// The same again with every position made a trillion, which must cost no more.
		const scale = 1e12
		var rows, scaled []scenarios.Message
		for i := range 1 + random.Uint64N(40) {
			m := scenarios.Message{Pos: 2*i + random.Uint64N(15), Count: random.Uint64N(2 + seed%9), Arrival: engine.Time(i), First: 1 << 62}
			m.IsHeartbeat = m.Count == 0
			rows = append(rows, m)
			m.Pos, m.Count = m.Pos*scale, m.Count*scale
			scaled = append(scaled, m)
		}
		for unit, messages := range map[uint64][]scenarios.Message{1: rows, scale: scaled} {
			source := &scenarios.Source{HasRanges: true, Messages: slices.Values(messages)}
			r, err := inspect.Run(source)
			if err != nil {
				t.Fatal(err)
			}
			got := fmt.Sprint(r.Messages, r.Heartbeats, r.Positions/unit, r.Lost/unit, r.Duplicates, r.Reordered, r.MaxExtent, r.Occupancy)
			if want := byPositions(rows); got != want {
				t.Fatalf("seed %d, unit %d: got %s, want %s", seed, unit, got, want)
			}
		}
	}
}

func TestRestartsOfRanges(t *testing.T) {
	const sender = "messages = 5000\nrestart_every = 1000\n"
	for _, keys := range []string{
		"range = 20", "range = 1000\nnoise = '10ms'\nheartbeat_every = 3", "heartbeat_every = 1\nnoise = '20ms'",
		"range = 8\nfeeds = 2\nrecut = true\nfeed_lag = '3ms'\nheartbeat_every = 10", "range = 8\nkeys = 3\nepochs = true\nnoise = '20ms'\nheartbeat_every = 2",
	} {
		for seed := range uint64(5) {
			r := runText(t, "s.toml", sender+keys, scenarios.Options{Seed: &seed})
			if r.Restarts != 4*r.Keys || r.Lost != 0 {
				t.Errorf("%q, seed %d: %d restarts, %d lost", keys, seed, r.Restarts, r.Lost)
			}
		}
	}
}

func TestAHeartbeatStaysWithItsNumbering(t *testing.T) {
	rows := "seq,n\n"
	add := func(from, to, count uint64) {
		for pos := from; pos <= to; pos++ {
			rows += fmt.Sprint(pos, ",", count, "\n")
		}
	}
	add(5000, 5049, 1)
	add(5052, 5052, 0) // two are lost before the restart,
	add(0, 0, 0)       // and one after it
	add(1, 2, 1)
	add(5052, 5052, 0)
	add(3, 30, 1)
	r := runText(t, "t.csv", rows, scenarios.Options{Period: new(time.Millisecond), Trace: trace.Options{Columns: trace.Columns{Count: "n"}}})
	if r.Restarts != 1 || r.Lost != 3 {
		t.Errorf("got %+v", r)
	}
}
