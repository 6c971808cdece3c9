// Package compare runs the buffers on some sources, and says which to embed.
package compare

import (
	"fmt"
	"runtime"
	"time"

	"github.com/reseq/reseq/cmd/reseq/internal/sortertrial"
	"github.com/reseq/reseq/internal/measure"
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
// By event time, the Buffers are the sorter and two of its rivals, and the Yardstick is the heap.
type Result struct {
	Source    *scenarios.Source
	Replay    scenarios.Result
	Passes    int
	Buffers   []measure.Measurement
	Yardstick measure.Measurement

	// HasRangesOrHeartbeats says that the map got the messages renumbered.
	HasRangesOrHeartbeats bool

	trial *measure.Trial
}

func (r *Result) isByTime() bool { return r.Source.Order == scenarios.ByTime }

// sized is the generic code for one size of value.
type sized struct {
	newTrial           func(*scenarios.Source, int) (*measure.Trial, error)
	newConcurrentTrial func(*scenarios.Source, int) (*measure.ConcurrentTrial, error)
}

var byValueSize = map[int]*sized{
	8: sizedFor[[1]uint64](), 16: sizedFor[[2]uint64](), 32: sizedFor[[4]uint64](), 64: sizedFor[[8]uint64](),
	128: sizedFor[[16]uint64](), 256: sizedFor[[32]uint64](), 512: sizedFor[[64]uint64](), 1024: sizedFor[[128]uint64](),
}

func sizedFor[V measure.Value]() *sized {
	return &sized{func(source *scenarios.Source, minMessages int) (*measure.Trial, error) {
		if source.Order == scenarios.ByTime {
			return sortertrial.New[V](source, minMessages)
		}
		return measure.NewTrial(source, measure.Buffers[V](), minMessages)
	}, measure.NewConcurrentTrial[V]}
}

// NewReport checks the options, and returns a report with no results yet.
func NewReport(o Options) (*Report, error) {
	if byValueSize[o.ValueSize] == nil {
		return nil, fmt.Errorf("--value-size is %d; use the nearest of 8, 16, 32, 64, 128, 256, 512 and 1024", o.ValueSize)
	}
	if o.Rounds < MinRounds || o.Rounds > 1000 {
		return nil, fmt.Errorf("--rounds is %d; use %d to 1000, as fewer give no interval", o.Rounds, MinRounds)
	}
	method := Method{runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), o.ValueSize, o.Rounds, measure.ClockCost()}
	return &Report{Method: method}, nil
}

// Add measures one more source.
func (r *Report) Add(source *scenarios.Source, o Options, done func(*Result) error) error {
	o.Step(source)
	trial, err := byValueSize[o.ValueSize].newTrial(source, o.MinMessages)
	if err != nil {
		return err
	}
	o.Step(source)
	measured, err := trial.Measure(o.Rounds, func() { o.Step(source) })
	if err != nil {
		return err
	}
	result := &Result{
		Source: source, Replay: trial.Replay, Passes: trial.Passes, HasRangesOrHeartbeats: trial.HasRangesOrHeartbeats,
		Buffers: measured[1:], Yardstick: measured[0],
	}
	if o.KeepTrials {
		result.trial = trial
	}
	r.Results = append(r.Results, result)
	return done(result)
}

func (r *Result) all() []measure.Measurement {
	return append(r.Buffers[:len(r.Buffers):len(r.Buffers)], r.Yardstick)
}

// fastest leaves out the map, which cannot reorder a stream by itself.
func (r *Result) fastest() []measure.Measurement {
	contenders := r.Buffers
	if r.isByTime() {
		contenders = r.all()
	}
	if r.IsTooShort() {
		return contenders
	}
	return fastest(contenders)
}

// messagesARound is how many pushes each round timed.
func (r *Result) messagesARound() int { return r.Passes * int(r.Replay.Pushed) }
