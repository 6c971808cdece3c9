package scenarios_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/scenarios"
	"github.com/reseq/reseq/trace"
)

func eventsOf(t *testing.T, source *scenarios.Source) (events []scenarios.Event, result scenarios.Result) {
	t.Helper()
	result, err := scenarios.Replay(source, newRing, func(e scenarios.Event) error {
		events = append(events, e)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return events, result
}

func TestUMTSByKey(t *testing.T) {
	for maxWait, want := range map[time.Duration]uint64{100 * time.Millisecond: 3, 5 * time.Second: 0} {
		r := replay(t, open(t, recorded(t, "umts-d1.csv"), scenarios.Options{
			Trace:    trace.Options{Columns: trace.Columns{Keys: []string{"S.Device.ID"}, Position: "S.Message.ID", Arrival: "S.Message.received.time.ms"}},
			Settings: settings{"max-wait": maxWait.String()},
		}))
		if r.Pushed != 9600 || r.Keys != 8 || r.Dropped != want {
			t.Errorf("max wait %v: got %+v", maxWait, r)
		}
	}
}

func TestLoRaWAN(t *testing.T) {
	for _, tc := range []struct {
		epoch   string
		maxJump uint64
		want    string // sent, duplicate, late, stray, restarts
	}{
		{"", 0, "7072 3984 5898 0 6"},
		{"", 10, "10433 6348 173 0 48"},
		{"devaddr", 0, "10537 6401 16 0 56"},
		{"devaddr", 10, "10542 6397 15 0 57"},
	} {
		r := replay(t, open(t, recorded(t, "lorawan.csv"), scenarios.Options{
			Trace:    trace.Options{Columns: trace.Columns{Keys: []string{"key"}, Arrival: "reported_at_ms", Epoch: tc.epoch}},
			Settings: settings{"max-jump": fmt.Sprint(tc.maxJump), "max-wait": "5s"},
		}))
		if got := fmt.Sprint(r.Sent, r.DroppedDuplicate, r.DroppedLate, r.DroppedStray, r.Restarts); got != tc.want || r.Sent+r.Dropped != 16_954 {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestWrappedTraces(t *testing.T) {
	for _, tc := range []struct {
		counters string
		first    string
		want     []uint64
	}{
		{"65534 0 65535 1", "", []uint64{65534, 65535, 65536, 65537}},
		{"0 65535 1", "", []uint64{65535, 65536, 65537}},
		{"8 7", "", []uint64{7, 8}},
		{"0 65535 65534", "65535", []uint64{65535, 65536}},
	} {
		file := write(t, "t.csv", "seq\n"+strings.ReplaceAll(tc.counters, " ", "\n"))
		given := settings{"wrap": "16"}
		if tc.first != "" {
			given["first"] = tc.first
		}
		events, result := eventsOf(t, open(t, file, scenarios.Options{Period: new(time.Second), Settings: given}))
		var sent []uint64
		for _, e := range events {
			if e.Kind == scenarios.Send {
				sent = append(sent, e.Pos)
			}
		}
		if !slices.Equal(sent, tc.want) || result.Skipped > 0 {
			t.Errorf("%s: sent %v, skipped %d", tc.counters, sent, result.Skipped)
		}
	}
}

// Nothing is lost on the way, so the right settings must send everything.
func TestScenariosOfRealStreams(t *testing.T) {
	const base = "messages = 5000\nnoise = '20ms'\n"
	for _, file := range []string{"wrap = 8", "keys = 50", "keys = 3\nwrap = 8", "[settings]\njoin = true", "keys = 500\n[settings]\njoin = true"} {
		if r := replay(t, open(t, write(t, "s.toml", base+file), scenarios.Options{})); r.Sent != 5000 || r.Skipped != 0 {
			t.Errorf("%q: got %+v", file, r)
		}
	}
	restarting := func(more string) scenarios.Result {
		return replay(t, open(t, write(t, "s.toml", base+"restart_every = 1000\n"+more), scenarios.Options{Settings: settings{"max-wait": "50ms"}}))
	}
	if r := restarting(""); r.Sent != 1000 {
		t.Errorf("restarts unnoticed: got %+v", r)
	}
	if r := restarting("epochs = true"); r.Restarts != 4 || r.DroppedStale == 0 || r.Sent+r.DroppedStale != 5000 {
		t.Errorf("with epochs: got %+v", r)
	}
	if r := restarting("[settings]\nmax_jump = 100"); r.Restarts != 4 || r.Sent < 4900 {
		t.Errorf("with max_jump: got %+v", r)
	}
}

func TestSnapshotsChangeNoEvent(t *testing.T) {
	const base = "messages = 3000\nnoise = '60ms'\nloss = '2%'\nduplicates = '2%'\n"
	for _, file := range []string{
		"[settings]\nmax_wait = '100ms'\nadapt_late = '5%'\nmax_bytes = 3000",
		"restart_every = 700\n[settings]\nmax_wait = '40ms'\nmax_jump = 100\n[[settings.change]]\nafter = '1s'\nmax_wait = '9ms'",
		"keys = 20\nrestart_every = 700\nepochs = true\n[settings]\nmax_wait = '40ms'\nmax_keys = 19\nmax_held = 12\nidle_timeout = '90ms'",
	} {
		source := open(t, write(t, "s.toml", base+file), scenarios.Options{})
		want, _ := eventsOf(t, source)
		source.Config.SnapshotEvery = 20 * time.Millisecond
		if got, result := eventsOf(t, source); !slices.Equal(got, want) || result.Snapshots < 100 {
			t.Errorf("%q: other events after %d snapshots", file, result.Snapshots)
		}
	}
}

func TestMaxWaitChanges(t *testing.T) {
	file := "messages = 2000\nloss = '5%'\n[settings]\nmax_wait = '100ms'\n[[settings.change]]\nafter = '1s'\nmax_wait = '10ms'"
	var longest [2]time.Duration
	events, _ := eventsOf(t, open(t, write(t, "s.toml", file), scenarios.Options{}))
	for _, e := range events {
		half := min(e.At.Sub(events[0].At)/(time.Second+1), 1)
		longest[half] = max(longest[half], e.Waited)
	}
	if longest != [2]time.Duration{100 * time.Millisecond, 10 * time.Millisecond} {
		t.Errorf("got %v", longest)
	}
}

func TestRTPFigures(t *testing.T) {
	for maxWait, want := range map[int]uint64{20: 220, 50: 89, 100: 0} {
		source := open(t, recorded(t, "rtp-h264.pcap"), scenarios.Options{Settings: settings{"max-wait": fmt.Sprint(maxWait, "ms")}})
		if r := replay(t, source); r.Pushed != 427 || r.Dropped != want || source.Config.First != 15953 {
			t.Errorf("max wait %d ms: got %+v", maxWait, r)
		}
	}
}
