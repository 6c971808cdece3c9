package scenarios_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/reseq/reseq/scenarios"
	"github.com/reseq/reseq/trace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// naiveLate counts the times that come after a later one that the watermark had reached.
func naiveLate(times []int, lateness int) (late uint64) {
	for i := 1; i < len(times); i++ {
		watermark := slices.Max(times[:i]) - lateness
		if slices.ContainsFunc(times[:i], func(earlier int) bool { return earlier > times[i] && earlier <= watermark }) {
			late++
		}
	}
	return late
}

func TestLateCountsOfARecordedTrace(t *testing.T) {
	path := recorded(t, "umts-d1-merged.csv")
	rows := must(csv.NewReader(bytes.NewReader(must(os.ReadFile(path)))).ReadAll())
	var times []int
	for _, row := range rows[1:] {
		times = append(times, must(strconv.Atoi(row[slices.Index(rows[0], "origin_ms")])))
	}
	for _, lateness := range []int{0, 10, 100, 250, 1000, 4000, 5000} {
		result := replay(t, open(t, path, scenarios.Options{
			Trace: trace.Options{Columns: trace.Columns{Time: "origin_ms"}}, Settings: settings{"lateness": fmt.Sprint(lateness, "ms")},
		}))
		if want := naiveLate(times, lateness); result.DroppedLate != want || result.Sent != uint64(len(times))-want || (want == 0) != (lateness == 5000) {
			t.Errorf("lateness %d ms: %d late and %d sent, want %d late", lateness, result.DroppedLate, result.Sent, want)
		}
	}
}

func TestSnapshotsOfASorterChangeNoEvent(t *testing.T) {
	source := open(t, "skewed-clocks", scenarios.Options{Messages: new(int64(5000)), FindsOrder: true, Settings: settings{
		"max-wait": "320ms", "idle-timeout": "15ms", "capacity": "200", "lateness": "20ms", "max-ahead": "150ms",
	}})
	want, plain := eventsOf(t, source)
	got, restored := eventsOf(t, must(source.With(settings{"snapshot-every": "37ms"})))
	if !slices.Equal(got, want) || restored.Stats != plain.Stats || restored.Snapshots < 100 || plain.DroppedLate == 0 {
		t.Errorf("with %d snapshots got %+v, want %+v", restored.Snapshots, restored.Stats, plain.Stats)
	}
}

func TestASourceThatSendsNothingIsNotAnnounced(t *testing.T) {
	source := open(t, "skewed-clocks", scenarios.Options{Messages: new(int64(1)), FindsOrder: true})
	if names := source.Senders(); len(names) != 1 {
		t.Errorf("announced %q", names)
	}
}
