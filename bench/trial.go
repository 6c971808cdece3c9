package bench

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/reseq/reseq/scenarios"
)

// Trial is one source in memory, on which all buffers gave identical events.
type Trial struct {
	// Replay is what the source's settings do to it, on any buffer.
	Replay scenarios.Result
	// Passes is how often a round repeats the source, each time from a clean state.
	Passes int

	workload   *workload
	contenders []contender
}

// Measurement is how one buffer, or the yardstick, did in a [Trial].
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
	w, err := newWorkload(source, buffers, false)
	if err != nil {
		return nil, err
	}
	return &Trial{
		Replay:     w.result,
		Passes:     passesFor(minMessages, len(w.input)),
		workload:   w,
		contenders: append([]contender{mapContender[V]()}, engineContenders(buffers, false)...),
	}, nil
}

// Measure times the buffers in interleaved rounds, and verifies every pass. The
// first in the result is the [Yardstick]. It calls progress after each round.
func (t *Trial) Measure(rounds int, progress func()) ([]Measurement, error) {
	var err error
	results, runners := make([]Measurement, len(t.contenders)), make([]runner, len(t.contenders))
	for i, c := range t.contenders {
		results[i].Name = c.name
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

// Run runs the named buffer for some rounds and measures nothing, for a profiler to watch.
func (t *Trial) Run(name string, rounds int) error {
	i := slices.IndexFunc(t.contenders, func(c contender) bool { return c.name == name })
	if i < 0 {
		return fmt.Errorf("no buffer %q in this trial", name)
	}
	return t.workload.passes(rounds*t.Passes, name, t.contenders[i].newRunner(t.workload))
}

// warmUp makes a runner and gives it a first pass, during which it measures the memory at the peak.
func (t *Trial) warmUp(c contender) (r runner, bytesHeld uint64, err error) {
	w, before := t.workload, liveHeap()
	r = c.newRunner(w)
	err = w.pass(c.name, r, func() {
		r.feed(0, w.peakAt)
		bytesHeld = max(liveHeap(), before) - before
		r.feed(w.peakAt, len(w.input))
	})
	return r, bytesHeld, err
}

func liveHeap() uint64 {
	runtime.GC()
	runtime.GC() // pools take two cycles to empty
	return memStats().HeapAlloc
}

func (t *Trial) timeRound(name string, r runner) (ns, allocs float64, err error) {
	runtime.GC() // nobody pays for another's garbage
	mallocs, start := memStats().Mallocs, time.Now()
	err = t.workload.passes(t.Passes, name, r)
	elapsed, messages := time.Since(start), float64(t.Passes*len(t.workload.input))
	return float64(elapsed) / messages, float64(memStats().Mallocs-mallocs) / messages, err
}

func (t *Trial) timePushes(into *Measurement, r runner) error {
	times := newDurations()
	runtime.GC()
	for range t.Passes {
		if err := t.workload.pass(into.Name, r, func() { times.timePushes(len(t.workload.input), r.feed) }); err != nil {
			return err
		}
	}
	into.PushP99, into.PushP999, into.PushMax = times.percentile(99), times.percentile(99.9), times.longest
	into.PushTimes = times.counts()
	return nil
}

func passesFor(minMessages, messages int) int { return max(1, (minMessages+messages-1)/messages) }
