package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/engine/eventtime"
	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/internal/replay"
	"github.com/reseq/reseq/scenarios"
)

func runJSON[T any](t *testing.T, args ...string) (value T) {
	t.Helper()
	output, err := exec.Command("reseq", append(args, "--json")...).Output()
	if err == nil {
		err = json.Unmarshal(output, &value)
	}
	if err != nil {
		t.Fatalf("%v: %v", args, err)
	}
	return value
}

type promise struct {
	Flags, Go string
	Result    replay.Summary
}

func TestTuneByTimeKeepsItsPromises(t *testing.T) {
	const trace = "../../scenarios/testdata/article-noise500.csv"
	for _, source := range []string{
		"skewed-clocks --messages 5000", "skewed-clocks --messages 5000 --idle-timeout 20ms --max-ahead 1s", "article --time origin --messages 5000",
		trace + " --time origin_ms", trace + " --time origin_ms --arrival none",
	} {
		args := strings.Fields(source)
		tuned := runJSON[struct {
			Best, Recommended promise
			Frontier          []promise
		}](t, slices.Concat([]string{"tune", "--max-drop", "1%"}, args)...)
		for _, p := range []promise{tuned.Best, tuned.Recommended, tuned.Frontier[1], tuned.Frontier[len(tuned.Frontier)-1]} {
			if got := runJSON[replay.Summary](t, slices.Concat([]string{"replay"}, args, strings.Fields(p.Flags))...); !reflect.DeepEqual(got, p.Result) {
				t.Errorf("%s %s: got %+v, promised %+v", source, p.Flags, got, p.Result)
			}
		}
		if args[0] != "skewed-clocks" {
			continue
		}
		if got, want := embed(t, tuned.Best.Go), tuned.Best.Result; got.DroppedLate != want.Late || got.PeakHeld != want.PeakHeld || want.Late == 0 {
			t.Errorf("%s: got %+v, promised %+v", tuned.Best.Go, got, want)
		}
	}
}

// embed runs skewed-clocks as a program that has pasted the Go would.
func embed(t *testing.T, code string) eventtime.Stats {
	var config eventtime.Config
	units := map[string]time.Duration{"": 1, "Nanosecond": 1, "Microsecond": time.Microsecond, "Millisecond": time.Millisecond, "Second": time.Second}
	for _, field := range regexp.MustCompile(`(\w+): (\d+)(?: \* time\.(\w+))?`).FindAllStringSubmatch(code, -1) {
		n, _ := strconv.ParseInt(field[2], 10, 64) // it is digits
		reflect.ValueOf(&config).Elem().FieldByName(field[1]).SetInt(n * int64(units[field[3]]))
	}
	s, err := eventtime.New(config, eventtime.Handler[int]{Send: func(eventtime.Sent[int]) {}})
	source, openErr := extra.Open[scenarios.Source]("skewed-clocks", scenarios.Options{Messages: new(int64(5000))}, extra.Options{})
	if err != nil || openErr != nil || !strings.Contains(code, "s.Announce(") {
		t.Fatal(code, err, openErr)
	}
	for i, m := range slices.Collect(source.Messages) {
		for key := 0; i == 0 && key < len(source.Keys); key++ {
			s.Announce(m.Arrival, fmt.Sprint(key))
		}
		s.PushFrom(m.Arrival, fmt.Sprint(m.Key), m.Origin, i)
	}
	return s.Stats()
}
