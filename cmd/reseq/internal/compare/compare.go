// Package compare runs the buffers on some sources, and says which to embed.
package compare

import (
	"fmt"
	"runtime"
	"time"

	"github.com/reseq/reseq/bench"
	"github.com/reseq/reseq/engine/eventtime"
	"github.com/reseq/reseq/scenarios"
)

// MinRounds is the fewest rounds that give a 95% interval for a median.
const MinRounds = 6

// Options say how to measure.
type Options struct {
	ValueSize   int
	Rounds      int
	MinMessages int // a shorter source is repeated
	// KeepTrials holds each source in memory, for Profile.
	KeepTrials bool
	// Step is called Rounds+2 times for each source.
	Step func(*scenarios.Source)
}

// Report is a whole comparison.
type Report struct {
	Method     Method
	Results    []*Result           // of buffers,
	Concurrent []*ConcurrentResult // or of concurrent contenders
}

// Method is what a reader needs to repeat or trust the figures.
type Method struct {
	Go        string        `json:"go"`
	OS        string        `json:"os"`
	Arch      string        `json:"arch"`
	Cores     int           `json:"cores"`
	ValueSize int           `json:"value_size"`
	Rounds    int           `json:"rounds"`
	ClockCost time.Duration `json:"clock_cost_ns"`
}

// Result is the comparison on one source.
type Result struct {
	Source    *scenarios.Source
	Replay    scenarios.Result
	Passes    int
	Buffers   []bench.Measurement
	Yardstick bench.Measurement

	// By event time, the Buffers are the sorter and two of its rivals, and the Yardstick is the heap.
	byTime bool
	trial  *bench.Trial
}

// sized is the generic code for one size of value.
type sized struct {
	newTrial           func(*scenarios.Source, int) (*bench.Trial, error)
	newEventTimeTrial  func(*scenarios.Source, eventtime.Config, int) (*bench.Trial, error)
	newConcurrentTrial func(*scenarios.Source, int) (*bench.ConcurrentTrial, error)
}

var byValueSize = map[int]*sized{
	8: sizedFor[[1]uint64](), 16: sizedFor[[2]uint64](), 32: sizedFor[[4]uint64](), 64: sizedFor[[8]uint64](),
	128: sizedFor[[16]uint64](), 256: sizedFor[[32]uint64](), 512: sizedFor[[64]uint64](), 1024: sizedFor[[128]uint64](),
}

func sizedFor[V bench.Value]() *sized {
	return &sized{func(source *scenarios.Source, minMessages int) (*bench.Trial, error) {
		return bench.NewTrial(source, bench.Buffers[V](), minMessages)
	}, bench.NewEventTimeTrial[V], bench.NewConcurrentTrial[V]}
}

func (s *sized) prepare(source *scenarios.Source, minMessages int) (*bench.Trial, scenarios.Result, error) {
	if source.Order == scenarios.ByTime {
		return s.newSorterTrial(source, minMessages)
	}
	trial, err := s.newTrial(source, minMessages)
	if err != nil {
		return nil, scenarios.Result{}, err
	}
	return trial, trial.Replay, nil
}

// NewReport checks the options, and returns a report with no results yet.
func NewReport(o Options) (*Report, error) {
	if byValueSize[o.ValueSize] == nil {
		return nil, fmt.Errorf("--value-size is %d; use the nearest of 8, 16, 32, 64, 128, 256, 512 and 1024", o.ValueSize)
	}
	if o.Rounds < MinRounds || o.Rounds > 1000 {
		return nil, fmt.Errorf("--rounds is %d; use %d to 1000, as fewer give no interval", o.Rounds, MinRounds)
	}
	method := Method{runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), o.ValueSize, o.Rounds, bench.ClockCost()}
	return &Report{Method: method}, nil
}

// Add measures one more source.
func (r *Report) Add(source *scenarios.Source, o Options, done func(*Result) error) error {
	o.Step(source)
	trial, replayed, err := byValueSize[o.ValueSize].prepare(source, o.MinMessages)
	if err != nil {
		return err
	}
	o.Step(source)
	measured, err := trial.Measure(o.Rounds, func() { o.Step(source) })
	if err != nil {
		return err
	}
	result := &Result{Source: source, Replay: replayed, Passes: trial.Passes, Buffers: measured[1:], Yardstick: measured[0], byTime: source.Order == scenarios.ByTime}
	if o.KeepTrials {
		result.trial = trial
	}
	r.Results = append(r.Results, result)
	return done(result)
}

func (r *Result) all() []bench.Measurement {
	return append(r.Buffers[:len(r.Buffers):len(r.Buffers)], r.Yardstick)
}

// fastest leaves out the map, which cannot reorder a stream by itself.
func (r *Result) fastest() []bench.Measurement {
	contenders := r.Buffers
	if r.byTime {
		contenders = r.all()
	}
	if r.IsTooShort() {
		return contenders
	}
	return fastest(contenders)
}

// messagesARound is how many pushes each round timed.
func (r *Result) messagesARound() int { return r.Passes * int(r.Replay.Pushed) }
