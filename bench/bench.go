// Package bench measures engine buffers against each other, and against what a
// program would use instead. To run a buffer of your own beside the built-in ones:
//
//	func BenchmarkPush(b *testing.B) {
//		mine := bench.Buffer[bench.Word]{Name: "mine", New: func() engine.Buffer[bench.Word] { return mybuf.New[bench.Word]() }}
//		bench.Push(b, append(bench.Buffers[bench.Word](), mine))
//	}
//
// Outside go test, a [Trial] measures buffers as reseq compare does.
package bench

import (
	"github.com/reseq/reseq/internal/measure"
	"github.com/reseq/reseq/scenarios"
)

// Value is a payload of 8 bytes to 1 KiB: an array of 1, 2, 4, … 128 uint64.
type Value = scenarios.Value

// Word is the smallest [Value].
type Word = [1]uint64

// Buffer is a buffer to measure. It has these fields:
//
//	Name string
//	New  func() engine.Buffer[V]
type Buffer[V any] = measure.Buffer[V]

// Buffers returns the built-in buffers: ring, btree and slice.
func Buffers[V any]() []Buffer[V] { return measure.Buffers[V]() }

// Trial is one source in memory, on which all buffers gave identical events.
type Trial struct {
	// Replay is what the source's settings do to it, on any buffer.
	Replay scenarios.Result
	// Passes is how often a round repeats the source, each time from a clean state.
	Passes int

	trial *measure.Trial
}

// Measurement is how one buffer, or the map, did in a [Trial]. It has these fields:
//
//	Name                       string
//	NsPerMessage               []float64 // one for each round
//	AllocsPerMessage           float64
//	BytesHeld                  uint64                  // live heap when the most messages are held
//	PushP99, PushP999, PushMax time.Duration           // of one push, and one reading of the clock
//	PushTimes                  map[time.Duration]int64 // how many pushes took each time, to three digits
type Measurement = measure.Measurement

// NewTrial generates the source and replays it on each buffer. If their events
// differ, the error wraps [scenarios.ErrCheckFailed]. A round will push at
// least minMessages.
func NewTrial[V Value](source *scenarios.Source, buffers []Buffer[V], minMessages int) (*Trial, error) {
	trial, err := measure.NewTrial(source, buffers, minMessages)
	if err != nil {
		return nil, err
	}
	return &Trial{Replay: trial.Replay, Passes: trial.Passes, trial: trial}, nil
}

// Measure times the buffers in interleaved rounds, and verifies every pass. The first
// in the result is "map", a map and a counter. It calls progress after each round.
func (t *Trial) Measure(rounds int, progress func()) ([]Measurement, error) {
	t.trial.Passes = t.Passes
	return t.trial.Measure(rounds, progress)
}
