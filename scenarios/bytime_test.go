package scenarios_test

import (
	"cmp"
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/bytime"
	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/scenarios"
)

const ms = time.Millisecond

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func events(t *testing.T, source *scenarios.Source) (list []scenarios.Event, result scenarios.Result) {
	t.Helper()
	result, _, err := bytime.Replay(source, func(e scenarios.Event) error {
		list = append(list, e)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return list, result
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
	path := filepath.Join(cmp.Or(os.Getenv("RESEQ_TRACES"), "../../../shared/traces"), "umts-d1-merged.csv")
	file, err := os.Open(path)
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("set RESEQ_TRACES to a folder that holds umts-d1-merged.csv")
	}
	rows := must(csv.NewReader(must(file, err)).ReadAll())
	var times []int
	for _, row := range rows[1:] {
		times = append(times, must(strconv.Atoi(row[slices.Index(rows[0], "origin_ms")])))
	}
	for _, lateness := range []int{0, 10, 100, 250, 1000, 4000, 5000} {
		source := must(extra.Open[scenarios.Source](path, scenarios.Options{}, extra.Options{Time: "origin_ms", Lateness: new(time.Duration(lateness) * ms)}))
		_, result := events(t, source)
		if want := naiveLate(times, lateness); result.DroppedLate != want || result.Sent != uint64(len(times))-want || (want == 0) != (lateness == 5000) {
			t.Errorf("lateness %d ms: %d late and %d sent, want %d late", lateness, result.DroppedLate, result.Sent, want)
		}
	}
}

func TestSnapshotsChangeNoEvent(t *testing.T) {
	o := scenarios.Options{Messages: new(int64(5000)), MaxWait: new(320 * ms), IdleTimeout: new(15 * ms), Capacity: new(200)}
	more := extra.Options{Lateness: new(20 * ms), MaxAhead: new(150 * ms)}
	want, plain := events(t, must(extra.Open[scenarios.Source]("skewed-clocks", o, more)))
	o.SnapshotEvery = new(37 * ms)
	got, restored := events(t, must(extra.Open[scenarios.Source]("skewed-clocks", o, more)))
	if !slices.Equal(got, want) || restored.Stats != plain.Stats || restored.Snapshots < 100 || plain.DroppedLate == 0 {
		t.Errorf("with %d snapshots got %+v, want %+v", restored.Snapshots, restored.Stats, plain.Stats)
	}
}

func TestASourceThatSendsNothingIsNotAnnounced(t *testing.T) {
	source := must(extra.Open[scenarios.Source]("skewed-clocks", scenarios.Options{Messages: new(int64(1))}, extra.Options{}))
	if names := bytime.Announced(source); len(names) != 1 {
		t.Errorf("announced %q", names)
	}
}

func TestWildTimes(t *testing.T) {
	const day = 24 * 3600
	for name, c := range map[string]struct{ seconds, want []int }{
		"ahead":            {[]int{1, 2, 3, day, 4, 5, 6, 7}, []int{3}},
		"behind":           {[]int{1, 2, 3, 4, 5, 6, -day, 7}, []int{6}},
		"next to last":     {[]int{1, 2, 3, 4, 5, day, 6}, []int{5}},
		"the first":        {[]int{day, 1, 2, 3, 4, 5}, []int{0}},
		"two in a row":     {[]int{1, 2, 3, day, day, 4, 5, 6}, []int{3, 4}},
		"pauses":           {[]int{-day, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, day}, nil},
		"a clock set back": {[]int{day, day + 1, day + 2, day + 3, day + 4, day + 5, 1, 2, 3, 4, 5, 6}, nil},
		"a slow stream":    {[]int{day, 3 * day, 4 * day, 5 * day, 2 * day, 6 * day, 7 * day, 8 * day}, nil},
	} {
		source := &scenarios.Source{Messages: func(yield func(scenarios.Message) bool) {
			for _, s := range c.seconds {
				yield(scenarios.Message{Origin: engine.Time(s) * engine.Time(time.Second)})
			}
		}}
		var got []int
		for _, wild := range bytime.FindWild(source) {
			got = append(got, wild.Index)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
