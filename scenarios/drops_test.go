package scenarios_test

import (
	"testing"

	"github.com/reseq/reseq/scenarios"
)

type tally struct{ drops, droppedOutliers, distinct, repeats uint64 }

// naiveTally counts each position in a map. It knows a message by its payload.
func naiveTally(source *scenarios.Source, events []scenarios.Event) (total tally) {
	type place struct {
		key, epoch, numbering uint32
		pos                   uint64
	}
	messages, sends := map[uint64]scenarios.Message{}, map[place]uint64{}
	for m := range source.Messages {
		if m.IsHeartbeat {
			continue
		}
		messages[m.Payload] = m
		if m.IsOutlier {
			total.droppedOutliers += m.Count
			continue
		}
		for i := range m.Count {
			sends[place{m.Key, m.Epoch, m.Numbering, m.Pos + i}] = 0
		}
	}
	for _, e := range events {
		switch m := messages[e.Payload]; {
		case e.Kind != scenarios.Send:
		case m.IsOutlier:
			total.droppedOutliers -= e.Count
		default:
			for i := range e.Count {
				sends[place{m.Key, m.Epoch, m.Numbering, e.Pos + i}]++
			}
		}
	}
	total.drops, total.distinct = total.droppedOutliers, total.droppedOutliers+uint64(len(sends))
	for _, n := range sends {
		if n == 0 {
			total.drops++
		} else {
			total.repeats += n - 1
		}
	}
	return total
}

func TestDropsAndRepeatsAgreeWithANaiveCount(t *testing.T) {
	const base = "messages = 4000\nnoise = '30ms'\nloss = '5%'\n"
	var hasDroppedOutliers, hasRepeats bool
	for _, stream := range []string{
		"",
		"duplicates = '3%'",
		"range = 5\nrestart_every = 900\nwild_positions = '1%'",
		"feeds = 2\nfeed_lag = '150ms'",
		"restart_every = 900",
		"restart_every = 900\nfeeds = 2\nfeed_lag = '40ms'\nwrap = 10",
		"keys = 7\nrestart_every = 900\nepochs = true\nfeeds = 2\nfeed_lag = '40ms'",
		"keys = 40\nrestart_every = 2000\nsettings.max_keys = 30",
		"range = 5\nfeeds = 2\nrecut = true\nfeed_lag = '8ms'\nheartbeat_every = 9",
		"range = 5\nfeeds = 2\nrecut = true\nkeys = 3\nrestart_every = 900\nwild_positions = '1%'",
		"stride = 7\nfeeds = 2\nrestart_every = 1500",
		"stride = 3\nwrap = 12\nduplicates = '3%'",
		"wild_positions = '1%'\nfeeds = 2",
		"feeds = 2\nfeed_lag = '500ms'\n[[phase]]\nmessages = 2000\n[[phase]]\nmessages = 1\nperiod = '1s'",
	} {
		path := write(t, "s.toml", base+stream)
		for seed, given := range []settings{
			{"max-wait": "5ms"}, {"max-wait": "10ms", "max-back": "20"}, {"capacity": "4", "max-jump": "50"}, {"capacity": "8", "strict": "true"},
		} {
			source := open(t, path, scenarios.Options{Seed: new(uint64(seed)), Settings: given})
			events, r := eventsOf(t, source)
			got, want := tally{r.Drops, r.DroppedOutliers, r.Distinct, r.Repeats}, naiveTally(source, events)
			if got != want {
				t.Errorf("%q with %v: got %+v, want %+v", stream, given, got, want)
			}
			hasDroppedOutliers = hasDroppedOutliers || want.droppedOutliers > 0
			hasRepeats = hasRepeats || want.repeats > 0
		}
	}
	if !hasDroppedOutliers || !hasRepeats {
		t.Errorf("the scenarios show too little: dropped outliers %t, repeats %t", hasDroppedOutliers, hasRepeats)
	}
}

func TestByTimeEveryMessageIsDistinct(t *testing.T) {
	const file = "messages = 4000\nnoise = '30ms'\nduplicates = '3%'\nsources = 3\nwild_times = '0.5%'\nsettings.lateness = '2ms'"
	source := open(t, write(t, "s.toml", file), scenarios.Options{FindsOrder: true})
	events, r := eventsOf(t, source)
	isSent := map[uint64]bool{}
	for _, e := range events {
		isSent[e.Payload] = isSent[e.Payload] || e.Kind == scenarios.Send
	}
	var want tally
	for m := range source.Messages {
		want.distinct++
		if !isSent[m.Payload] {
			want.drops++
			if m.IsOutlier {
				want.droppedOutliers++
			}
		}
	}
	if got := (tally{r.Drops, r.DroppedOutliers, r.Distinct, r.Repeats}); got != want || want.droppedOutliers == 0 || want.drops == want.droppedOutliers {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
