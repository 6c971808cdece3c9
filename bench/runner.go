package bench

import (
	"fmt"
	"math"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
)

// runner feeds a workload to one way of reordering it. Each hands its messages
// on through a function value, as a library must.
type runner interface {
	// start begins from a clean state. A rival keeps the memory of earlier passes.
	start() error
	// feed pushes input[from:to].
	feed(from, to int)
	// finish flushes, and reports whether the output was right.
	finish() bool
}

// contender is something to measure: its name, and how to make its runner.
type contender struct {
	name      string
	newRunner func(*workload) runner
}

// pass runs the workload once, and verifies the output. feed pushes all input.
func (w *workload) pass(name string, r runner, feed func()) error {
	if err := r.start(); err != nil {
		return err
	}
	feed()
	if !r.finish() {
		return fmt.Errorf("%s: %w: %s sent other messages than the replay did", w.source.Name, scenarios.ErrCheckFailed, name)
	}
	return nil
}

func (w *workload) passes(n int, name string, r runner) error {
	feedAll := func() { r.feed(0, len(w.input)) }
	for range n {
		if err := w.pass(name, r, feedAll); err != nil {
			return err
		}
	}
	return nil
}

func engineContenders[V Value](buffers []Buffer[V], batched bool) (contenders []contender) {
	for _, buffer := range buffers {
		contenders = append(contenders, contender{buffer.Name, func(w *workload) runner {
			if w.source.Keyed {
				return withHeartbeats(w, &keyedRunner[V]{workload: w, newBuffer: buffer.New})
			}
			r := &engineRunner[V]{workload: w, newBuffer: buffer.New}
			if batched {
				return &batchRunner[V]{engineRunner: r}
			}
			return withHeartbeats(w, r)
		}})
	}
	return contenders
}

// engineRunner gives each pass a new buffer. The ring's memory ends with its engine, so keeping any other buffer's
// would favour that one.
type engineRunner[V Value] struct {
	workload  *workload
	newBuffer func() engine.Buffer[V]
	engine    *engine.Engine[V]
	sent      checksum
}

func (r *engineRunner[V]) start() (err error) {
	r.sent = checksum{}
	sent := &r.sent
	handler := engine.Handler[V]{Send: func(s engine.Sent[V]) { sent.add(s.Pos, s.Value[0]) }, Size: scenarios.Size[V], Count: countOf[V](r.workload)}
	r.engine, err = engine.NewWithBuffer(r.workload.source.Config.Config, unlogged(handler), r.newBuffer())
	return err
}

func (r *engineRunner[V]) feed(from, to int) {
	e, input, times := r.engine, r.workload.input[from:to], r.workload.times[from:to]
	if ofWords, ok := any(e).(*engine.Engine[Word]); ok {
		pushWords(ofWords, input, times)
		return
	}
	var value V
	for i, m := range input {
		value[0] = m.Value[0]
		e.Push(times[i], m.Pos, value)
	}
}

// pushWords knows its type of value, as a program's loop does. In a generic one, the inlined Push would also load
// a dictionary at each step.
func pushWords(e *engine.Engine[Word], input []message, times []engine.Time) {
	times = times[:len(input)]
	for i, m := range input {
		e.Push(times[i], m.Pos, m.Value)
	}
}

func (r *engineRunner[V]) expect(m *scenarios.Message) { r.engine.Expect(m.Arrival, m.Pos) }

func (r *engineRunner[V]) finish() bool {
	drain(r.engine)
	return r.sent == r.workload.sends
}

// unlogged ignores drops and restarts, which the engine would otherwise log. The replay has counted them.
func unlogged[T any](handler engine.Handler[T]) engine.Handler[T] {
	handler.Drop, handler.Restart = func(engine.Dropped[T]) {}, func(engine.Restarted) {}
	return handler
}

func drain[T any](e *engine.Engine[T]) {
	e.Advance(math.MaxInt64)
	e.Flush(math.MaxInt64)
}

type batchRunner[V Value] struct {
	*engineRunner[V]
	widened [batchSize]engine.Message[V]
}

func (r *batchRunner[V]) feed(from, to int) {
	ready, isReady := any(r.workload.input).([]engine.Message[V])
	for ; from < to; from += batchSize {
		end := min(from+batchSize, to)
		var batch []engine.Message[V]
		if isReady {
			batch = ready[from:end]
		} else {
			batch = widen(r.widened[:], r.workload.input[from:end])
		}
		r.engine.PushBatch(r.workload.times[end-1], batch)
	}
}
