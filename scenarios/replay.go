package scenarios

import (
	"errors"
	"fmt"
	"math"
	"time"

	hdrhistogram "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/reseq/reseq/engine"
)

// ErrCheckFailed marks output that breaks the ordering rules: the fault of a
// buffer or the engine, never of the input.
var ErrCheckFailed = errors.New("check failed")

// Kind is a kind of [Event], by the name that the command prints.
type Kind string

// A Push is reported after the events that it caused.
const (
	Push Kind = "push"
	Send Kind = "send"
	Drop Kind = "drop"
	Skip Kind = "skip"
)

// Event is one thing that happened in a replay.
type Event struct {
	At      engine.Time
	Kind    Kind
	Pos     uint64
	Count   uint64 // of positions: 1, except in a Skip
	Payload uint64
	Waited  time.Duration
	Reason  engine.Reason
}

// Result sums up a replay.
type Result struct {
	engine.Stats
	Wait Waits
}

// Waits describes how long the sent messages waited, those sent at once included.
// Mean and Max are exact, and the percentiles are within 0.1%.
type Waits struct {
	Mean, P50, P99, P999, Max time.Duration
}

// Replay runs a source through an engine on the given empty buffer. Each
// deadline fires at its exact virtual time, those after the last arrival too,
// and then the engine is flushed. observe may be nil; its error ends the replay.
func Replay[V Value](source *Source, buffer engine.Buffer[V], observe func(Event) error) (Result, error) {
	r := replay{observe: observe, now: math.MinInt64, next: source.Config.First, waits: hdrhistogram.New(1, longestRecorded, 3)}
	e, err := engine.NewWithBuffer(source.Config, engine.Handler[V]{
		Send: func(s engine.Sent[V]) { r.send(s.Pos, s.Value[0], s.Waited, s.Reason) },
		Drop: func(d engine.Dropped[V]) { r.drop(d.Pos, d.Value[0], d.Reason) },
		Skip: r.skip,
	}, buffer)
	if err != nil {
		return Result{}, err
	}
	var value V
	for c := range source.Commands {
		for at, ok := e.Deadline(); ok && at < c.Arrival; at, ok = e.Deadline() {
			r.now = at
			e.Advance(at)
		}
		r.now = max(r.now, c.Arrival)
		value[0] = c.Payload
		e.Push(r.now, c.Pos, value)
		r.unanswered++
		if r.emit(Event{Kind: Push, Pos: c.Pos, Count: 1, Payload: c.Payload}); r.err != nil {
			return Result{}, r.err
		}
	}
	for at, ok := e.Deadline(); ok; at, ok = e.Deadline() {
		r.now = at
		e.Advance(at)
	}
	e.Flush(r.now)
	if r.err == nil && r.unanswered != 0 {
		r.err = fmt.Errorf("%w: pushes and their sends and drops differ by %d", ErrCheckFailed, r.unanswered)
	}
	return r.result(e.Stats()), r.err
}

// Longer waits, of more than a century, count as this long in the percentiles.
const longestRecorded = 1 << 62

type replay struct {
	observe    func(Event) error
	now        engine.Time
	next       uint64 // kept apart from the engine's, to check it
	unanswered int64
	waits      *hdrhistogram.Histogram
	err        error
}

func (r *replay) send(pos, payload uint64, waited time.Duration, reason engine.Reason) {
	r.unanswered--
	r.pass(pos, 1)
	if err := r.waits.RecordValue(min(int64(waited), longestRecorded)); err != nil && r.err == nil {
		r.err = fmt.Errorf("%w: position %d waited %v", ErrCheckFailed, pos, waited)
	}
	r.emit(Event{Kind: Send, Pos: pos, Count: 1, Payload: payload, Waited: waited, Reason: reason})
}

func (r *replay) drop(pos, payload uint64, reason engine.Reason) {
	r.unanswered--
	r.emit(Event{Kind: Drop, Pos: pos, Count: 1, Payload: payload, Reason: reason})
}

func (r *replay) skip(s engine.Skipped) {
	r.pass(s.First, s.Count)
	r.emit(Event{Kind: Skip, Pos: s.First, Count: s.Count, Reason: s.Reason})
}

// pass checks that positions rise strictly, each sent or skipped exactly once.
func (r *replay) pass(first, count uint64) {
	if first != r.next && r.err == nil {
		r.err = fmt.Errorf("%w: position %d came where %d was due", ErrCheckFailed, first, r.next)
	}
	r.next = first + count
}

func (r *replay) emit(event Event) {
	if r.observe != nil && r.err == nil {
		event.At = r.now
		r.err = r.observe(event)
	}
}

func (r *replay) result(stats engine.Stats) Result {
	if stats.Sent == 0 {
		return Result{Stats: stats}
	}
	percentile := func(p float64) time.Duration {
		return min(time.Duration(r.waits.ValueAtPercentile(p)), stats.LongestWait)
	}
	mean := time.Duration(math.Round(stats.TotalWaitSeconds * float64(time.Second) / float64(stats.Sent)))
	return Result{stats, Waits{mean, percentile(50), percentile(99), percentile(99.9), stats.LongestWait}}
}
