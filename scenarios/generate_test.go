package scenarios_test

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/scenarios"
)

func generate(t *testing.T, file string) []scenarios.Message {
	t.Helper()
	return slices.Collect(open(t, write(t, "s.toml", file), scenarios.Options{}).Messages)
}

func positions(messages []scenarios.Message) (positions []uint64) {
	for _, m := range messages {
		positions = append(positions, m.Pos)
	}
	return positions
}

func expectNear(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance*want {
		t.Errorf("%s: got %v, want about %v", what, got, want)
	}
}

func TestBuiltinsAreSeededAndInOrderOfArrival(t *testing.T) {
	for _, name := range scenarios.Names() {
		source := open(t, name, scenarios.Options{Messages: new(int64(5000))})
		messages := slices.Collect(source.Messages)
		if source.Description == "" || len(messages) < 4500 || !slices.Equal(messages, slices.Collect(source.Messages)) {
			t.Errorf("%s: has no description, gives too little, or does not repeat", name)
		}
		if !slices.IsSortedFunc(messages, func(a, b scenarios.Message) int { return int(a.Arrival - b.Arrival) }) {
			t.Errorf("%s: is not in order of arrival", name)
		}
		if other := open(t, name, scenarios.Options{Messages: new(int64(5000)), Seed: new(uint64(9))}); slices.Equal(messages, slices.Collect(other.Messages)) {
			t.Errorf("%s: ignores the seed", name)
		}
	}
}

func TestNoiseShapes(t *testing.T) {
	for shape, wantP99 := range map[string]float64{"uniform": 99, "normal": 88.8, "heavy-tailed": 450} {
		var delays []float64
		var sum float64
		for _, m := range generate(t, "messages = 100_000\nnoise = '100ms'\nnoise_shape = '"+shape+"'") {
			delays = append(delays, inMillis(m.Arrival.Sub(m.Origin)))
			sum += delays[len(delays)-1]
		}
		slices.Sort(delays)
		expectNear(t, shape+" mean", sum/100_000, 50, 0.03)
		expectNear(t, shape+" p99", delays[99_000], wantP99, 0.05)
	}
}

func TestLossAndDuplicates(t *testing.T) {
	for file, want := range map[string]struct{ received, gapLength float64 }{
		"loss = '10%'":                  {0.9, 1 / 0.9},
		"loss = 0.1\nloss_burst = 20":   {0.9, 20},
		"loss = '90%'\nloss_burst = 2":  {0.1, 9},
		"loss = '10%'\nduplicates=0.25": {0.9 * 1.25, 1 / 0.9},
		"loss = '10%'\nfeeds = 2":       {1.8, 1 / 0.99},
	} {
		received := positions(generate(t, "messages = 200_000\n"+file))
		var gaps, lost float64
		for i := 1; i < len(received); i++ {
			if missing := float64(received[i]) - float64(received[i-1]) - 1; missing > 0 {
				gaps, lost = gaps+1, lost+missing
			}
		}
		expectNear(t, file+": received", float64(len(received))/200_000, want.received, 0.02)
		expectNear(t, file+": gap length", lost/gaps, want.gapLength, 0.08)
	}
}

func TestExactShapes(t *testing.T) {
	const phases = "\n[[phase]]\nmessages = 2\n[[phase]]\nmessages = 1\nloss = '100%'"
	for file, want := range map[string][]uint64{
		"messages = 6\nreverse = 3":                     {2, 1, 0, 5, 4, 3},
		"messages = 3\nstride = 1000":                   {0, 1000, 2000},
		"messages = 3\nfeeds = 2\nfeed_lag = '1500us'":  {0, 1, 0, 2, 1, 2},
		"messages = 8" + phases:                         {0, 1, 3, 4, 5, 6, 7},
		"messages = 8\nrepeat_phases = true" + phases:   {0, 1, 3, 4, 6, 7},
		"\ufeffMessages = 2e0\r\nPERIOD = '1 MS'\r\n\n": {0, 1},
	} {
		if got := positions(generate(t, file)); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", file, got, want)
		}
	}
}

func TestOptionsOverrideEveryPhase(t *testing.T) {
	file := write(t, "s.toml", "messages = 9\n[[phase]]\nmessages = 1\nloss = '100%'\nnoise = '1h'\nperiod = '1h'\n[settings]\ncapacity = 3\nmax_wait = '1s'")
	var none time.Duration
	source := open(t, file, scenarios.Options{Messages: new(int64(2)), Loss: new(scenarios.Share), Noise: &none, Period: new(time.Second), Settings: settings{"max-wait": "0"}})
	if got := slices.Collect(source.Messages); len(got) != 2 || got[0].Arrival != 0 || got[1].Arrival != 1e9 {
		t.Errorf("got %v", got)
	}
	if source.Config.Capacity != 3 || source.Config.MaxWait != 0 {
		t.Errorf("got %+v", source.Config)
	}
}

func TestMemoryDoesNotGrowWithTheCount(t *testing.T) {
	allocated := func(messages int64) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		replay(t, open(t, "article", scenarios.Options{Messages: &messages}))
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if small, large := allocated(150_000), allocated(1_500_000); large > small+32<<10 {
		t.Errorf("allocated %d bytes, and %d for ten times as many", small, large)
	}
}

func TestBadScenarioFiles(t *testing.T) {
	for file, want := range map[string]string{
		"":                                    "s.toml:1: the file is empty",
		"# nothing\n":                         "s.toml:1: the file is empty",
		"messages = 5\nnoize = '1s'":          `s.toml:2: unknown key "noize"`,
		"[settings]\n\nwait = '1s'":           `s.toml:3: unknown key "settings.wait"`,
		"\nloss = '101%'":                     `s.toml:2: loss: "101%" is not from 0% to 100%`,
		"\n[[phase]]\nmessages=1\nloss = 5":   `s.toml:4: loss: 5 as a fraction is 100% or more`,
		"loss = 150":                          `s.toml:1: loss: "150" is not from 0% to 100%`,
		"\nperiod = 100":                      `s.toml:2: period: "100" is not a duration`,
		"period = '0s'":                       `s.toml:1: period: "0s" is not more than 0`,
		"noise = '-1s'":                       `s.toml:1: noise: "-1s" is negative`,
		"messages = -1":                       `s.toml:1: messages: "-1" is not a whole number`,
		"noise_shape = 'pink'":                `s.toml:1: noise_shape: "pink" is not "uniform"`,
		"messages = \n":                       "s.toml:1: ",
		"[[phase]]\nloss = '1%'":              "s.toml:1: a phase needs `messages`",
		"messages = 1e15\nstride = 1e6":       "passes the highest position",
		"messages = 1e12\nperiod = '1h'":      "292 years",
		"messages = 1e9\nnoise = '100h'":      "under way at once",
		"feeds = 65":                          "s.toml:1: `feeds` is more than 64",
		"loss = [1]":                          "s.toml:1: loss: this key takes no array",
		"max_wait = '1s'":                     "it belongs under [settings]",
		"#" + strings.Repeat(" ", 1<<20) + "": "1 MiB",
	} {
		if _, err := scenarios.Open(write(t, "s.toml", file), scenarios.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", file, err, want)
		}
	}
}
