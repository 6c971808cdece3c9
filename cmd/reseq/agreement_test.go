package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/reseq/reseq/cmd/reseq/internal/replay"
	"github.com/reseq/reseq/scenarios"
)

var agreementSeeds = flag.Int("seeds", 48, "how many streams TestTheCommandsAgreeWithTheTruth makes")

// identity is what a sender knows of a message. Its serial never wraps.
type identity struct{ key, numbering, serial int }

type generatedRow struct {
	identity
	counter   uint64
	arrival   int // in microseconds
	isOutlier bool
}

// generated is a trace, with the truth about it.
type generated struct {
	what                                 string
	rows                                 []generatedRow
	wrap                                 int
	restarts, outliers, duplicates, lost int
	// A restart from the upper half of a counter that wraps is a jump ahead to the engine.
	restartsAhead int
}

// generate chooses each fault by a bit of the seed, so that 32 seeds have all their combinations.
func generate(seed uint64) (g generated) {
	const period = 1000
	random := rand.New(rand.NewPCG(seed, 25))
	has := func(bit int, name string) bool {
		if seed>>bit&1 == 1 {
			g.what += " " + name
		}
		return seed>>bit&1 == 1
	}
	restarts, wraps, hasOutliers, isDoubled, isKeyed := has(0, "restarts"), has(1, "wrap"), has(2, "outliers"), has(3, "feeds"), has(4, "keys")
	keys, feeds := 1, 1
	if isKeyed {
		keys = 2 + random.IntN(3)
	}
	if isDoubled {
		feeds = 2
	}
	if wraps {
		g.wrap = 11 + random.IntN(2)
	}
	noise, lag, loss := random.IntN(12*period), random.IntN(40*period), 0.02*random.Float64()
	for key := range keys {
		lengths := []int{4500 + random.IntN(1000)}
		for range random.IntN(2) + 1 {
			if restarts {
				lengths = append(lengths, 400+random.IntN(500))
			}
		}
		now := 0
		for numbering, length := range lengths {
			if last := lengths[max(numbering-1, 0)] % (1 << cmp.Or(g.wrap, 32)); numbering > 0 && wraps && last > 1<<g.wrap/2 {
				g.restartsAhead++
			}
			for serial := range length {
				now += period
				for feed := range feeds {
					row := generatedRow{identity: identity{key, numbering, serial}, counter: uint64(serial), arrival: now + feed*lag + random.IntN(noise+1)}
					if wraps {
						row.counter %= 1 << g.wrap
					}
					// Near the ends of a numbering, no one could tell what was lost or corrupted.
					isInside := serial > 100 && serial < length-100
					if isInside && hasOutliers && random.IntN(2000) == 0 {
						row.isOutlier, row.counter = true, row.counter+5000<<random.IntN(40)
						if wraps {
							row.counter = uint64(serial+300+random.IntN(200)) % (1 << g.wrap)
						}
					}
					if !isInside || random.Float64() >= loss {
						g.rows = append(g.rows, row)
					}
				}
			}
			now += random.IntN(2) * 500 * period
			g.lost += length
		}
		g.restarts += len(lengths) - 1
	}
	slices.SortStableFunc(g.rows, func(a, b generatedRow) int { return a.arrival - b.arrival })
	came := map[identity]bool{}
	for _, row := range g.rows {
		switch {
		case row.isOutlier:
			g.outliers++
		case came[row.identity]:
			g.duplicates++
		default:
			came[row.identity] = true
			g.lost--
		}
	}
	return g
}

func (g generated) write(t *testing.T) string {
	var text strings.Builder
	text.WriteString("key,seq,arrival_us\n")
	for _, row := range g.rows {
		fmt.Fprintf(&text, "k%d,%d,%d\n", row.key, row.counter, row.arrival)
	}
	return writeTrace(t, text.String())
}

// fate counts, by the generator's identities, what a replay with these arguments never sends and what it sends twice.
func (g generated) fate(t *testing.T, args []string) (drops, repeats uint64) {
	sends, pushed := map[identity]uint64{}, map[uint64]generatedRow{}
	source, outliersSent := openAs(t, "replay", args), 0
	for m := range source.Messages {
		pushed[m.Payload] = g.rows[len(pushed)]
	}
	if _, err := replay.Run(source, func(e scenarios.Event) error {
		if row := pushed[e.Payload]; e.Kind == scenarios.Send && row.isOutlier {
			outliersSent++
		} else if e.Kind == scenarios.Send {
			repeats += min(sends[row.identity], 1)
			sends[row.identity]++
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return uint64(len(g.rows) - g.duplicates - len(sends) - outliersSent), repeats
}

type inspected struct{ Restarts, Outliers, Duplicates, Lost int }

type tuned struct {
	Recommended *advised
	Nearest     []advised
}

type advised struct {
	promise
	Drops uint64
}

// runTune also takes the JSON of a tuning that meets no objective.
func runTune(t *testing.T, args ...string) (advice tuned, point advised) {
	output, err := exec.Command("reseq", append(args, "--json")...).Output()
	exit, hasFailed := errors.AsType[*exec.ExitError](err)
	if err := json.Unmarshal(output, &advice); err != nil || hasFailed != (advice.Recommended == nil) {
		t.Fatalf("%v: %v, %s", args, err, cmp.Or(exit, new(exec.ExitError)).Stderr)
	}
	if hasFailed {
		return advice, advice.Nearest[len(advice.Nearest)-1]
	}
	return advice, *advice.Recommended
}

func TestTheCommandsAgreeWithTheTruth(t *testing.T) {
	seeds := uint64(*agreementSeeds)
	for seed := range seeds {
		if testing.Short() && seed%5 != 3 {
			continue
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			g := generate(seed)
			file, truth := g.write(t), inspected{g.restarts, g.outliers, g.duplicates, g.lost}
			if got := runJSON[inspected](t, "inspect", file); got != truth {
				t.Errorf("%s: inspect found %+v, want %+v", g.what, got, truth)
			}
			advice, point := runTune(t, "tune", file, "--max-drop", "0.5%")
			args := append([]string{file}, strings.Fields(point.Flags)...)
			replayed := runJSON[replay.Summary](t, append([]string{"replay"}, args...)...)
			if !reflect.DeepEqual(replayed, point.Result) || replayed.Wrap != g.wrap {
				t.Errorf("%s: %s gave %+v, promised %+v", g.what, point.Flags, replayed, point.Result)
			}
			drops, repeats := g.fate(t, args)
			if point.Drops != drops || replayed.Drops != drops || replayed.Repeats != repeats {
				t.Errorf("%s: %s drops %d and repeats %d, promised %d and %d", g.what, point.Flags, drops, repeats, point.Drops, replayed.Repeats)
			}
			if advice.Recommended == nil || int(replayed.Restarts) != g.restarts-g.restartsAhead || replayed.WaitMs.Max > 500 {
				t.Errorf("%s: %s follows %d of %d restarts, and drops %d", g.what, point.Flags, replayed.Restarts, g.restarts, drops)
			}
			if seed%16 == 13 && !testing.Short() {
				g.checkReport(t, file, truth)
			}
		})
	}
}

func (g generated) checkReport(t *testing.T, file string, truth inspected) {
	report := runJSON[struct {
		Sources []struct {
			Inspect inspected
			Tune    tuned
			Replay  replay.Summary
		}
	}](t, "report", file, "--max-drop", "0.5%", "--rounds", "6", "--messages", "100000", "-o", filepath.Join(t.TempDir(), "r.html")).Sources[0]
	drops, repeats := g.fate(t, append([]string{file}, strings.Fields(report.Tune.Recommended.Flags)...))
	if report.Inspect != truth || report.Tune.Recommended.Drops != drops || report.Replay.Drops != drops || report.Replay.Repeats != repeats {
		t.Errorf("%s: report has %+v, want %+v with %d drops", g.what, report, truth, drops)
	}
}
