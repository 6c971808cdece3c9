package main

import (
	"encoding/json"
	"errors"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/reseq/reseq/cmd/reseq/internal/replay"
)

func runJSON[T any](t *testing.T, args ...string) (value T) {
	t.Helper()
	output, err := exec.Command("reseq", append(args, "--json")...).Output()
	if err == nil {
		err = json.Unmarshal(output, &value)
	}
	if exit, hasFailed := errors.AsType[*exec.ExitError](err); hasFailed {
		t.Fatalf("%v: %v: %s", args, err, exit.Stderr)
	} else if err != nil {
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
	}
}
