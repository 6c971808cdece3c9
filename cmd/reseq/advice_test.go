package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/reseq/reseq/cmd/reseq/internal/replay"
)

// delayed writes rows that are sent a period apart and come up to 12 ms late. It has both times in ms.
func delayed(t *testing.T, header string, rows, period int, value func(row int) int) string {
	random := rand.New(rand.NewPCG(1, 1))
	list := make([][2]int, rows)
	for i := range list {
		list[i] = [2]int{value(i), i*period + random.IntN(13)}
	}
	slices.SortStableFunc(list, func(a, b [2]int) int { return a[1] - b[1] })
	var text strings.Builder
	for _, row := range list {
		fmt.Fprintf(&text, "%d,%d\n", row[0], row[1])
	}
	return writeTrace(t, header+",arrival_ms\n"+text.String())
}

// but returns the number of each row, except for one.
func but(row, value int) func(int) int {
	return func(i int) int {
		if i == row {
			return value
		}
		return i
	}
}

func TestAdviceAppliesWhatItDetects(t *testing.T) {
	const year = 365 * 24 * 3600 * 1000
	for name, tc := range map[string]struct {
		source, inFlags, inGo string
		restarts, outliers    uint64
		longestWaitMs         float64
	}{
		"a scenario's restart": {"testdata/advice/restart.toml", "--max-jump 1000", "MaxJump: 1000", 1, 0, 60},
		"a restart near the end": {
			delayed(t, "seq", 10_000, 10, func(i int) int { return i % 9500 }) + " --max-drop 0", "--max-jump", "MaxJump", 1, 0, 100},
		"a wrap": {delayed(t, "seq", 70_000, 1, func(i int) int { return i % 65536 }), "--wrap 16", "NewUnwrapper(16)", 0, 0, 15},
		"a wrap of 12 bits, and a restart": {
			delayed(t, "seq", 12_000, 1, func(i int) int { return i % 9000 % 4096 }), "--wrap 12", "MaxJump", 1, 0, 60},
		"an outlying position": {delayed(t, "seq", 30_000, 1, but(500, 24_000)), "--max-jump", "MaxJump", 0, 1, 15},
		"a time a year ahead":  {delayed(t, "event_ms", 10_000, 1, but(500, year)) + " --time event_ms", "--lateness", "Lateness", 0, 1, 30},
		"a time a year behind": {delayed(t, "event_ms", 10_000, 1, but(500, -year)) + " --time event_ms --max-drop 0", "--lateness", "Lateness", 0, 1, 30},
		"a topic that is read again": {
			delayed(t, "seq", 9000, 1, func(i int) int { return i % 3000 }) + " --partition arrival_ms --check-on " +
				delayed(t, "seq", 500, 1, func(i int) int { return i }), "--max-wait", "MaxWait", 0, 0, 15},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := strings.Fields(tc.source)
			advice := runJSON[struct{ Recommended advised }](t, append([]string{"tune"}, args...)...).Recommended
			if !strings.Contains(advice.Flags, tc.inFlags) || !strings.Contains(advice.Go, tc.inGo) {
				t.Errorf("got %s and\n%s", advice.Flags, advice.Go)
			}
			for _, flag := range []string{"--max-drop", "--check-on"} {
				if i := slices.Index(args, flag); i >= 0 {
					args = slices.Delete(args, i, i+2)
				}
			}
			got := runJSON[replay.Summary](t, slices.Concat([]string{"replay"}, args, strings.Fields(advice.Flags))...)
			if !reflect.DeepEqual(got, advice.Result) || got.Drops != advice.Drops {
				t.Errorf("%s gave %+v, promised %+v", advice.Flags, got, advice.Result)
			}
			if got.Restarts != tc.restarts || got.Outliers != tc.outliers || got.Repeats != 0 || 1000*(got.Drops-got.Outliers) > got.Pushed || got.MaxWaitMs > tc.longestWaitMs {
				t.Errorf("%s gave %+v", advice.Flags, got)
			}
		})
	}
}

func TestThePrintedFlagsUndoAScenariosOwnSettings(t *testing.T) {
	file := writeTrace(t, "messages = 3000\nkeys = 3\nnoise = '20ms'\n[settings]\nmax_wait = '1s'\nadapt_late = '5%'\nmax_held = 2\n[[settings.change]]\nafter = '1s'\nmax_wait = '1ms'")
	scenario := strings.TrimSuffix(file, ".csv") + ".toml"
	if err := os.Rename(file, scenario); err != nil {
		t.Fatal(err)
	}
	advice := runJSON[struct{ Frontier []advised }](t, "tune", scenario)
	for _, p := range advice.Frontier {
		if got := runJSON[replay.Summary](t, append([]string{"replay", scenario}, strings.Fields(p.Flags)...)...); !reflect.DeepEqual(got, p.Result) {
			t.Errorf("%s gave %+v, promised %+v", p.Flags, got, p.Result)
		}
	}
}

func TestNoAdviceWhereTheTraceCannotTell(t *testing.T) {
	fromTheMiddle := delayed(t, "seq", 6000, 10, func(i int) int { return i - i/5000*3000 })
	for source, cause := range map[string]string{
		fromTheMiddle:                          "may be copies or new messages",
		writeTrace(t, "seq,arrival_ms\n7,0\n"): "no new message",
		delayed(t, "event_ms", 100, 1, func(i int) int { return i }) + " --time event_ms --arrival none --max-delay 1s": "no arrival times",
	} {
		for _, command := range []string{"tune", "report -o " + filepath.Join(t.TempDir(), "r.html")} {
			output, err := exec.Command("reseq", strings.Fields(command+" "+source)...).Output()
			if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 || len(output) > 0 || !strings.Contains(string(exit.Stderr), cause) {
				t.Errorf("%s %s: got %v and %q, want %q", command, source, err, output, cause)
			}
		}
	}
	// The user's own flag settles it.
	for flag, sent := range map[string]uint64{"1000": 6000, "unlimited": 5000} {
		got := runJSON[struct{ Recommended advised }](t, "tune", fromTheMiddle, "--max-back", flag, "--max-drop", "0").Recommended
		if got.Result.Sent != sent || got.Drops != 0 {
			t.Errorf("with --max-back %s got %+v", flag, got)
		}
	}
}

func TestReplaySaysWhyItDropsMuch(t *testing.T) {
	for source, cause := range map[string]string{
		delayed(t, "seq", 3000, 10, func(i int) int { return i % 300 }) + " --max-wait 50ms": "follows 0 of the sender's 9 restarts",
		delayed(t, "seq", 3000, 1, but(100, 1000)) + " --max-wait 20ms":                      "takes outliers for true positions",
		"depth-64 --messages 3000 --max-wait 1ms":                                            "a longer --max-wait",
		"depth-64 --messages 3000 --strict --capacity 4":                                     "did not fit",
		"depth-64 --messages 3000 --time origin":                                             "a longer --lateness",
		delayed(t, "seq", 3000, 10, func(i int) int { return i / 2 }):                        "read as its copies",
	} {
		output, err := exec.Command("reseq", strings.Fields("replay "+source)...).CombinedOutput()
		if err != nil || !strings.Contains(string(output), cause) {
			t.Errorf("%s: got %v and\n%s\nwant %q", source, err, output, cause)
		}
	}
}
