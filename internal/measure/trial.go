package measure

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/histogram"
	"github.com/reseq/reseq/scenarios"
)

// Trial is one source in memory, and the contenders that are timed on it.
type Trial struct {
	// Replay is what the source's settings do to it, on any buffer.
	Replay scenarios.Result
	// Passes is how often a round repeats the source, each time from a clean state.
	Passes int
	// HasRangesOrHeartbeats says that the yardstick cannot follow the source as it is.
	HasRangesOrHeartbeats bool

	workload   *Workload
	contenders []Contender
}

// Measurement is how one contender did in a [Trial].
type Measurement struct {
	Name             string
	NsPerMessage     []float64 // one for each round
	AllocsPerMessage float64
	BytesHeld        uint64 // live heap when the most messages are held
	// The time of one push, with the [ClockCost] in it.
	PushP99, PushP999, PushMax time.Duration
	PushTimes                  map[time.Duration]int64 // how many pushes took each time, to three digits
}

// NewTrial generates the source and replays it on each buffer. If their events
// differ, the error wraps [scenarios.ErrCheckFailed]. A round will push at
// least minMessages.
func NewTrial[V Value](source *scenarios.Source, buffers []Buffer[V], minMessages int) (*Trial, error) {
	w, err := NewWorkload(source, buffers, false)
	if err != nil {
		return nil, err
	}
	return TrialOf(w, append([]Contender{MapContender[V]()}, EngineContenders(buffers, false)...), minMessages), nil
}

// TrialOf returns a trial of any contenders. The first is the yardstick.
func TrialOf(w *Workload, contenders []Contender, minMessages int) *Trial {
	return &Trial{
		Replay: w.Result, Passes: passesFor(minMessages, w.size()), HasRangesOrHeartbeats: w.hasRangesOrHeartbeats(),
		workload: w, contenders: contenders,
	}
}

// Faster times two contenders for a few interleaved rounds, and returns the one that had the quickest round.
func Faster(w *Workload, a, b Contender, minMessages int) (best Contender, err error) {
	t, least := TrialOf(w, nil, minMessages), math.Inf(1)
	for _, c := range []Contender{a, b, b, a} {
		ns, _, err := t.timeRound(c.Name, c.NewRunner(w))
		if err != nil {
			return Contender{}, err
		}
		if ns < least {
			best, least = c, ns
		}
	}
	return best, nil
}

// Measure times the contenders in interleaved rounds, and verifies every pass. The
// first in the result is the yardstick. It calls progress after each round.
func (t *Trial) Measure(rounds int, progress func()) ([]Measurement, error) {
	var err error
	results, runners := make([]Measurement, len(t.contenders)), make([]Runner, len(t.contenders))
	for i, c := range t.contenders {
		results[i].Name = c.Name
		if runners[i], results[i].BytesHeld, err = t.warmUp(c); err != nil {
			return nil, err
		}
	}
	for round := range rounds {
		for turn := range runners {
			i := (round + turn) % len(runners) // nobody always runs first
			ns, allocs, err := t.timeRound(results[i].Name, runners[i])
			if err != nil {
				return nil, err
			}
			results[i].NsPerMessage = append(results[i].NsPerMessage, ns)
			results[i].AllocsPerMessage += allocs / float64(rounds)
		}
		progress()
	}
	for i, r := range runners {
		if err := t.timePushes(&results[i], r); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// Run runs the named contender for some rounds and measures nothing, for a profiler to watch.
func (t *Trial) Run(name string, rounds int) error {
	i := slices.IndexFunc(t.contenders, func(c Contender) bool { return c.Name == name })
	if i < 0 {
		return fmt.Errorf("no buffer %q in this trial", name)
	}
	return t.workload.Repeat(rounds*t.Passes, name, t.contenders[i].NewRunner(t.workload))
}

// warmUp makes a runner and gives it a first pass, during which it measures the memory at the peak.
func (t *Trial) warmUp(c Contender) (r Runner, bytesHeld uint64, err error) {
	w, before := t.workload, liveHeap()
	r = c.NewRunner(w)
	err = w.pass(c.Name, r, func() {
		r.Feed(0, w.PeakAt)
		bytesHeld = max(liveHeap(), before) - before
		r.Feed(w.PeakAt, w.size())
	})
	return r, bytesHeld, err
}

func liveHeap() uint64 {
	runtime.GC()
	runtime.GC() // pools take two cycles to empty
	return memStats().HeapAlloc
}

func (t *Trial) timeRound(name string, r Runner) (ns, allocs float64, err error) {
	runtime.GC() // nobody pays for another's garbage
	before, start := Mallocs(), time.Now()
	err = t.workload.Repeat(t.Passes, name, r)
	elapsed, messages := time.Since(start), float64(t.Passes*t.workload.size())
	return float64(elapsed) / messages, float64(Mallocs()-before) / messages, err
}

func (t *Trial) timePushes(into *Measurement, r Runner) error {
	times := histogram.New()
	runtime.GC()
	for range t.Passes {
		if err := t.workload.pass(into.Name, r, func() { timeEachPush(times, t.workload.size(), r.Feed) }); err != nil {
			return err
		}
	}
	into.PushP99, into.PushP999 = times.Percentile(99), times.Percentile(99.9)
	into.PushMax, into.PushTimes = times.Longest(), times.Counts()
	return nil
}

// timeEachPush reads the clock once a push, and fills the histogram between stretches of pushes.
func timeEachPush(times *histogram.Durations, n int, feed func(from, to int)) {
	var stamps [257]engine.Time
	for from := 0; from < n; from += len(stamps) - 1 {
		pushes := min(len(stamps)-1, n-from)
		stamps[0] = engine.Now()
		for i := range pushes {
			feed(from+i, from+i+1)
			stamps[i+1] = engine.Now()
		}
		for i := range pushes {
			times.Add(stamps[i+1].Sub(stamps[i]))
		}
	}
}

// ClockCost returns the median time that is measured for a push that does nothing.
func ClockCost() time.Duration {
	times := histogram.New()
	timeEachPush(times, 100_000, func(int, int) {})
	return times.Percentile(50)
}

// Mallocs returns how many objects the process has allocated.
func Mallocs() uint64 { return memStats().Mallocs }

func memStats() *runtime.MemStats {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return &stats
}

func passesFor(minMessages, messages int) int { return max(1, (minMessages+messages-1)/messages) }
