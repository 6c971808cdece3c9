package scenarios_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/scenarios"
	"github.com/reseq/reseq/trace"
)

const twoCuts = "messages = 2000\nrange = 5\nfeeds = 2\nrecut = true\nfeed_lag = '4ms'\nnoise = '10ms'\n"

type keyPos struct {
	key, epoch uint32
	pos        uint64
}

// covered counts how often each position came, and returns where each stream ends.
func covered(source *scenarios.Source) (copies map[keyPos]int, ends map[keyPos]uint64) {
	copies, ends = map[keyPos]int{}, map[keyPos]uint64{}
	for m := range source.Messages {
		stream := keyPos{m.Key, m.Epoch, 0}
		ends[stream] = max(ends[stream], m.Pos+m.Count-m.First)
		for i := range m.Count {
			copies[keyPos{m.Key, m.Epoch, m.Pos + i - m.First}]++
		}
	}
	return copies, ends
}

func TestEachFeedCarriesEachPositionOnce(t *testing.T) {
	for _, more := range []string{"", "heartbeat_every = 7", "keys = 9\nrestart_every = 300\nepochs = true\nsettings.epoch_grace = '1s'", "wrap = 10\nheartbeat_every = 7"} {
		source := open(t, write(t, "s.toml", twoCuts+more), scenarios.Options{})
		copies, ends := covered(source)
		total := 0
		for _, end := range ends {
			total += int(end)
		}
		if times := slices.Compact(slices.Collect(maps.Values(copies))); len(copies) != total || !slices.Equal(times, []int{2}) || total < 9500 || total > 10500 {
			t.Errorf("%q: %d of %d positions came, %v times", more, len(copies), total, times)
		}
		cuts := map[[2]uint64]bool{}
		for m := range source.Messages {
			cuts[[2]uint64{m.Pos, m.Count}] = true
		}
		if !source.Keyed && len(cuts) < 3500 {
			t.Errorf("%q: only %d different ranges", more, len(cuts))
		}
	}
}

func TestHeartbeatsLeaveTheMessagesAsTheyWere(t *testing.T) {
	const text = "messages = 1000\nnoise = '10ms'\nloss = '5%'\nkeys = 3\n"
	var messages []scenarios.Message
	for m := range open(t, write(t, "s.toml", text+"heartbeat_every = 10"), scenarios.Options{}).Messages {
		if !m.IsHeartbeat {
			messages = append(messages, m)
		}
	}
	if !slices.Equal(messages, slices.Collect(open(t, write(t, "s.toml", text), scenarios.Options{}).Messages)) {
		t.Error("the messages differ")
	}
}

func TestReplayOfRangesSendsWhatCameAndSkipsTheRest(t *testing.T) {
	for _, more := range []string{"", "keys = 5\nsettings.idle_timeout = '1h'", "wrap = 12", "settings.snapshot_every = '50ms'", "keys = 5\nsettings.snapshot_every = '50ms'"} {
		for seed := range uint64(3) {
			source := open(t, write(t, "s.toml", twoCuts+"loss = '40%'\nheartbeat_every = 10\n"+more), scenarios.Options{Seed: &seed, Settings: settings{"max-wait": "1s"}})
			copies, ends := covered(source)
			var sent, used uint64
			result, err := scenarios.Replay(source, newRing, func(e scenarios.Event) error {
				if e.Kind == scenarios.Send {
					sent += e.Count
				}
				return nil
			})
			for _, end := range ends {
				used += end
			}
			if err != nil || sent != uint64(len(copies)) || result.SkippedTimeout != used-sent || result.KeysExpired != 0 {
				t.Errorf("%q, seed %d: of %d positions %d came, %d were sent, and %d timed out: %v", more, seed, used, len(copies), sent, result.SkippedTimeout, err)
			}
		}
	}
}

func TestRangesNeedHasRangesAndMayShareAPayload(t *testing.T) {
	source := &scenarios.Source{Messages: slices.Values([]scenarios.Message{{Pos: 5, Count: 2}, {Pos: 0, Count: 5}})}
	if _, err := scenarios.Replay(source, newRing, nil); err == nil || !strings.Contains(err.Error(), "HasRanges") {
		t.Errorf("got %v", err)
	}
	source.HasRanges = true
	if r := replay(t, source); r.Sent != 2 || r.Skipped != 0 || r.Distinct != 7 {
		t.Errorf("got %+v", r)
	}
}

func TestColumnsOfRanges(t *testing.T) {
	count, last := trace.Columns{Count: "n"}, trace.Columns{Last: "n"}
	for _, tc := range []struct {
		columns    trace.Columns
		wrap       int
		rows, want string
	}{
		{count, 0, "5,0 7,2 9,1000000000000000000", "5+0 7+2 9+1000000000000000000 from 5"},
		{last, 0, "0,-1 0,3 4,3 4,4", "0+0 0+4 4+0 4+1 from 0"},
		{last, 8, "250,252 253,2 3,2 3,9", "250+3 253+6 259+0 259+7 from 250"},
		{last, 8, "250,255 0,255", "250+6 256+0 from 250"},
		{count, 0, "1,1 2,", `:3: column "n" is empty`},
		{count, 0, "1,x", `:2: "x" in column "n" is not a number`},
		{count, 0, "1,1.5", "is not a whole number"},
		{count, 0, "1,-1", "is negative"},
		{count, 0, "9,18446744073709551610", "past the highest position"},
		{last, 0, "0,18446744073709551615", "past the highest position"},
		{last, 0, "253,2", "is below the row's position, 253; if the counter wraps, add --wrap"},
		{last, 8, "253,256", "does not fit the 8 bits"},
		{count, 8, "1,128", "cannot be unwrapped"},
		{trace.Columns{Count: "seq"}, 0, "1,1", "the column of positions"},
		{trace.Columns{Count: "n", Last: "n"}, 0, "1,1", "only one of them"},
	} {
		path := write(t, "t.csv", "seq,n\n"+strings.ReplaceAll(tc.rows, " ", "\n"))
		source, err := scenarios.Open(path, scenarios.Options{
			Period: new(time.Second), Trace: trace.Options{Columns: tc.columns}, Settings: settings{"wrap": fmt.Sprint(tc.wrap)},
		})
		got := fmt.Sprint(err)
		if err == nil {
			got = ""
			for m := range source.Messages {
				got += fmt.Sprintf("%d+%d ", m.Pos, m.Count)
			}
			got += fmt.Sprint("from ", source.Config.First)
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %s, want %s", tc.rows, got, tc.want)
		}
	}
}
