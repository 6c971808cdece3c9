package pipeline

import (
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
)

func TestChecker(t *testing.T) {
	a1, a2, a3, b1 := effect{"a", "", 1}, effect{"a", "", 2}, effect{"a", "", 3}, effect{"b", "", 1}
	events := []*event{{effects: []effect{a1}}, {effects: []effect{a2}, poison: true}, {effects: []effect{a3}}, {effects: []effect{b1}}}
	for name, c := range map[string]struct {
		writes      []effect
		deadLetters []*event
		overwrites  bool
		want        Side
	}{
		"keys interleave":            {writes: []effect{a1, b1, a2, a3}, want: Side{Applied: 4}},
		"one overtakes two":          {writes: []effect{a3, a1, a2, b1}, want: Side{Applied: 4, Violations: 2}},
		"a repeat":                   {writes: []effect{a1, a1, a2, a3, b1}, want: Side{Applied: 4, Repeated: 1}},
		"a stale repeat":             {writes: []effect{a1, a2, a3, a1, b1}, want: Side{Applied: 4, Repeated: 1, Violations: 1}},
		"nothing done":               {want: Side{Lost: 4}},
		"a hole":                     {writes: []effect{a1, a3, b1}, want: Side{Applied: 3, Lost: 1}},
		"an overwritten hole":        {writes: []effect{a3, b1}, overwrites: true, want: Side{Applied: 2, Superseded: 2}},
		"the last value is expected": {writes: []effect{a1, a2, b1}, overwrites: true, want: Side{Applied: 3, Lost: 1}},
		"poison set aside":           {writes: []effect{a1, a3, b1}, deadLetters: events[1:2], want: Side{Applied: 3, DeadLettered: 1}},
		"a sound dead letter":        {writes: []effect{a2, a3, b1}, deadLetters: events[:1], want: Side{Applied: 3, Lost: 1}},
	} {
		done := ledger{deadLetters: c.deadLetters}
		for _, e := range c.writes {
			done.entries = append(done.entries, entry{e, 1})
		}
		got := check(workload{events, c.overwrites}, done)
		if got.PerSecond, got.Latency, c.want.Effects = 0, (Latency{}), 4; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestThroughputAndLatency(t *testing.T) {
	var expected workload
	var done ledger
	for i := range 200 { // event i comes at 4i ms, and takes i ms
		e, ms := effect{version: uint64(i + 1)}, engine.Time(i+1)*engine.Time(time.Millisecond)
		expected.events = append(expected.events, &event{born: 4 * ms, effects: []effect{e}})
		done.entries = append(done.entries, entry{e, 5 * ms})
	}
	if got := check(expected, done); got.PerSecond != 200 || got.Latency != (Latency{100, 198, 200}) {
		t.Errorf("got %+v", got)
	}
}
