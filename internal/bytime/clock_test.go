package bytime

import (
	"slices"
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
)

func TestOnlyAWildTimeLeavesTheClockAlone(t *testing.T) {
	const far = engine.Time(24 * time.Hour)
	for name, tc := range map[string]struct{ times, want []engine.Time }{
		"wild":       {[]engine.Time{1, 3, 2, far, 4, 6, 5}, []engine.Time{1, 3, 3, 3, 4, 6, 6}},
		"wild first": {[]engine.Time{far, 1, 3, 2, 4}, []engine.Time{1, 1, 3, 3, 4}},
		"pause":      {[]engine.Time{1, 2, 3, far, far + 1, far + 2}, []engine.Time{1, 2, 3, far, far + 1, far + 2}},
	} {
		var messages []scenarios.Message
		for i, at := range tc.times {
			messages = append(messages, scenarios.Message{Origin: at, Arrival: slices.Max(tc.times[:i+1])})
		}
		source := &scenarios.Source{Messages: slices.Values(messages)}
		SteadyClock(source)
		var got []engine.Time
		for m := range source.Messages {
			got = append(got, m.Arrival)
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}
