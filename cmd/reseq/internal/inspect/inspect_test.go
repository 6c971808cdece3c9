package inspect_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/reseq/reseq/cmd/reseq/internal/inspect"
	"github.com/reseq/reseq/scenarios"
	"github.com/reseq/reseq/trace"
)

func run(t *testing.T, name string, options scenarios.Options) *inspect.Report {
	t.Helper()
	source, err := scenarios.Open(name, options)
	if err != nil {
		t.Fatal(err)
	}
	report, err := inspect.Run(source)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func runText(t *testing.T, name, text string, options scenarios.Options) *inspect.Report {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return run(t, path, options)
}

// runRows takes rows separated by spaces. Those with no @time come a millisecond apart.
func runRows(t *testing.T, header, rows string) *inspect.Report {
	t.Helper()
	text := header + ",arrival_ms\n"
	for i, row := range strings.Fields(rows) {
		if !strings.Contains(row, "@") {
			row += fmt.Sprint("@", i)
		}
		text += strings.Replace(row, "@", ",", 1) + "\n"
	}
	options := scenarios.Options{}
	if strings.Contains(header, "epoch") {
		options.Trace.Epoch = "epoch"
	}
	return runText(t, "t.csv", text, options)
}

func TestExamplesOfRFC4737(t *testing.T) {
	for rows, want := range map[string]string{ // reordered; mean and greatest extent; mean and longest late time
		"1@68 2@88 3@108 5@148 6@168 7@188 8@208 4@210 9@228 10@248":        "1 4.00 4 62.00 62",
		"1@68 2@88 3@108 4@128 7@188 5@189 6@190 8@208 9@228 10@248":        "2 1.50 2 1.50 2",
		"1@68 2@88 3@108 7@188 8@208 9@228 10@248 4@250 5@252 6@256 11@268": "3 5.00 6 64.67 68",
		"1 2 3 6 7 4 5 8 9 10 12 13 11 14 15 16":                            "3 2.33 3 2.33 3",
	} {
		r := runRows(t, "seq", rows)
		if got := fmt.Sprintf("%d %.2f %d %.2f %v", r.Reordered, r.MeanExtent, r.MaxExtent, r.MeanLateMs, r.MaxLateMs); got != want || r.Lost != 0 {
			t.Errorf("%s: got %s, lost %d", rows, got, r.Lost)
		}
	}
}

func TestExampleOfRFC5236(t *testing.T) {
	if got := runRows(t, "seq", "1 4 2 5 3 6 7 8").Occupancy; !slices.Equal(got, []float64{0.625, 0.25, 0.125}) {
		t.Errorf("got %v", got)
	}
}

func TestMetricsAgreeWithTheirDefinitions(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var rows string
		var firsts []int
		reordered, extent := 0, 0
		for i := range 40 {
			pos := i/2 + random.IntN(8)
			if rows += fmt.Sprint(pos, " "); slices.Contains(firsts, pos) {
				continue
			}
			if j := slices.IndexFunc(firsts, func(earlier int) bool { return earlier > pos }); j >= 0 {
				reordered, extent = reordered+1, max(extent, len(firsts)-j)
			}
			firsts = append(firsts, pos)
		}
		r, lost := runRows(t, "seq", rows), slices.Max(firsts)-slices.Min(firsts)+1-len(firsts)
		if got, want := fmt.Sprint(r.Lost, r.Duplicates, r.Reordered, r.MaxExtent), fmt.Sprint(lost, 40-len(firsts), reordered, extent); got != want {
			t.Fatalf("%s: got %s, want %s", rows, got, want)
		}
	}
}

func count(from, to int) (rows string) {
	for pos := from; pos <= to; pos++ {
		rows += fmt.Sprint(pos, " ")
	}
	return rows
}

func TestRestarts(t *testing.T) {
	for _, tc := range []struct{ header, rows, want string }{ // restarts, lost, duplicates, reordered
		{"seq", count(1, 50) + count(1, 30), "1 0 0 0"},
		{"seq", count(5000, 5050) + count(0, 30), "1 0 0 0"},
		{"seq", count(1, 49) + "1 50 " + count(2, 30), "1 0 0 0"},
		{"seq", count(1, 50) + count(30, 60), "0 0 21 0"},
		{"seq", count(1, 50) + "1 " + count(51, 60), "0 0 1 0"},
		{"seq", count(6, 50) + count(1, 5) + count(51, 60), "0 0 0 5"},
		{"seq,epoch", "1,a 2,a 1,b 3,a 2,b", "1 0 0 0"},
		{"seq,epoch", "1,a 2,a 1,b 1,a@100000", "2 0 0 0"},
	} {
		r := runRows(t, tc.header, tc.rows)
		if got := fmt.Sprint(r.Restarts, r.Lost, r.Duplicates, r.Reordered); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.rows, got, tc.want)
		}
	}
	r := runText(t, "s.toml", "messages = 5000\nnoise = '20ms'\nrestart_every = 1000", scenarios.Options{})
	if r.Restarts != 4 || r.Duplicates != 0 || r.Lost != 0 {
		t.Errorf("with noise: got %+v", r.Metrics)
	}
}

func TestDisorderAloneIsNoRestart(t *testing.T) {
	for _, name := range scenarios.Names() {
		for seed := range uint64(5) {
			if r := run(t, name, scenarios.Options{Messages: new(int64(6000)), Seed: &seed}); r.Restarts != 0 {
				t.Errorf("%s, seed %d: %d restarts", name, seed, r.Restarts)
			}
		}
	}
}

func TestLossCountsFromTheFirstPosition(t *testing.T) {
	const text = "key,status,arrival_ms\na,paid,1\nb,created,2\nb,paid,3\n"
	for want, first := range []map[string]string{nil, {"first": "0"}} {
		if r := runText(t, "t.csv", text, scenarios.Options{Trace: trace.Options{Statuses: []string{"created", "paid"}}, Settings: first}); r.Lost != uint64(want) {
			t.Errorf("lost %d, want %d", r.Lost, want)
		}
	}
}

func onWorker(worker string, from, to int) (rows string) {
	for pos := from; pos <= to; pos++ {
		rows += fmt.Sprintf("a,%d,0,%s ", pos, worker)
	}
	return rows
}

func TestCauses(t *testing.T) {
	for rows, want := range map[string]string{
		"a,1,0,w b,1,1,x a,2,0,w b,2,1,x":                                    "",
		"a,1,0,w a,2,0,x b,1,0,x":                                            "", // a clean hand-over
		"a,1,0,w a,3,1,x a,2,0,w a,4,1,x b,1,0,w":                            "added_partitions",
		"a,1,0,w a,3,0,w a,2,1,x a,4,1,x b,1,0,w":                            "different_partitioners",
		"a,1,0,w ,1,1,x ,1,0,w":                                              "missing_key",
		"a,1,0,w a,3,0,w a,2,0,w b,1,0,w":                                    "producer_retries",
		"a,1,0,w a,3,0,x a,2,0,y b,1,0,w":                                    "several_workers",
		"a,1,0,w a,2,0,x a,3,0,w b,1,0,w":                                    "several_workers",
		"a,1,0,w a,4,0,x a,3,0,x a,2,0,w b,1,0,w":                            "several_workers",
		",1,0,w ,1,1,x ,2,0,w ,2,1,x ,1,1,x ,2,1,x":                          "missing_key",
		onWorker("w", 1, 20) + onWorker("x", 21, 40) + onWorker("w", 41, 60): "", // two clean hand-overs
		"a,1,0,w b,1,0,w a,1,0,x b,1,0,x a,2,0,x":                            "replayed_range",
	} {
		var got []string
		for _, c := range runRows(t, "key,seq,partition,worker", rows).Causes {
			if got = append(got, c.Name); len(c.Examples) == 0 {
				t.Errorf("%s: %s has no example", rows, c.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", rows, got, want)
		}
	}
}
