package engine

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"github.com/reseq/reseq/ringbuf"
)

// While messages pass straight through, the buffer is reset once in this many.
const idleResetInterval = 1 << 16

const reentered = "engine: called from its own handler, or after that handler panicked"

// Engine puts one stream in order. One goroutine may use it at a time.
type Engine[T any] struct {
	// What a usual push needs comes first, to share few cache lines.

	next uint64 // between calls, all that is held is above it
	held int    // in the buffer
	now  Time
	// No deadline, of a message held now or later, is before wake. So the
	// usual push compares two numbers and keeps no timer.
	wake Time
	// Below this many held, one more breaks no limit and sets no record.
	roomBelow int
	ring      *ringbuf.Ring[T] // buffer again, if it is the ring: a direct call can be inlined
	busy      bool             // a call is under way, or a handler's panic ended it
	careful   bool             // joining, or config.watchesEachMessage: no shortcuts
	joining   bool             // next is 0 meanwhile, and may be held
	// Run sets halt when its context ends, so that a slow handler is not made to
	// work through all that was taken in. The next send then unwinds the call.
	halt     atomic.Bool
	arrivals arrivals
	timeout  time.Duration // config.MaxWait, or what learner says
	// If a handler panics, run, runEnd and order say what is left.
	run      []Entry[T] // taken from the buffer, and being sent
	runEnd   uint64     // the position after it
	handler  Handler[T]
	counters counters

	buffer      Buffer[T]
	batchBuffer BatchBuffer[T] // buffer again, if it has the fast path
	order       []int          // indexes of the batch's messages that are handled one by one
	config      Config
	listsAlways bool   // arrivals are needed even without MaxWait
	origin      uint64 // next, less all that was ever sent or skipped
	peakHeld    int
	bytes       int    // of what is in the buffer
	bytesStored uint64 // ever
	history     history
	jumps       jumps[T]
	learner     *learner // nil without AdaptLate
}

// New returns an engine on the ring buffer.
func New[T any](config Config, handler Handler[T]) (*Engine[T], error) {
	return NewWithBuffer(config, handler, ringbuf.New[T]())
}

// NewWithBuffer returns an engine that owns the given empty buffer.
func NewWithBuffer[T any](config Config, handler Handler[T], buffer Buffer[T]) (*Engine[T], error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if handler.Send == nil {
		return nil, errors.New("engine: Handler.Send is nil")
	}
	if config.MaxBytes > 0 && handler.Size == nil {
		return nil, errors.New("engine: Config.MaxBytes needs Handler.Size")
	}
	if buffer == nil {
		return nil, errors.New("engine: the buffer is nil")
	}
	if _, holds := buffer.Lowest(); holds {
		return nil, errors.New("engine: the buffer is not empty")
	}
	config.Capacity = cmp.Or(config.Capacity, DefaultCapacity)
	e := &Engine[T]{now: earliest, wake: earliest, timeout: config.MaxWait, handler: handler, buffer: buffer, config: config}
	e.batchBuffer, _ = buffer.(BatchBuffer[T])
	e.ring, _ = buffer.(*ringbuf.Ring[T])
	if config.AdaptLate > 0 {
		e.learner = newLearner(config.AdaptLate)
	}
	if config.MaxBytes > 0 { // here, so that sendRun need not know of bytes
		e.handler.Send = func(s Sent[T]) {
			if s.Reason == Buffered {
				e.bytes -= handler.Size(s.Value)
			}
			handler.Send(s)
		}
	}
	e.startAfresh(config.First, config.Join)
	return e, nil
}

// Push takes in one message, after firing the deadlines before now.
// It returns why the message was dropped, or zero if it was sent or is held.
func (e *Engine[T]) Push(now Time, pos uint64, value T) Reason {
	// These are the two usual cases of push, less all that they do not need.
	if !e.busy && !e.careful && e.now <= now && now <= e.wake {
		e.now = now
		if pos > e.next {
			if e.held < e.roomBelow && e.ring != nil {
				if slot := e.ring.Claim(pos); slot != nil {
					slot.Value, slot.Arrived = value, now
					e.held++
					e.counters.stored++
					if (e.held < manyHeld || pos > e.arrivals.highest) && e.arrivals.add(pos, now) {
						e.arrivals.compact(e.next)
					}
					return 0
				}
			}
		} else if pos == e.next && (pos+1)%idleResetInterval != 0 {
			e.busy = true
			e.next++
			e.handler.Send(Sent[T]{Pos: pos, Value: value, Reason: Passthru})
			if e.held > 0 {
				e.sendRun()
			}
			e.busy = false
			return 0
		}
	}
	return e.push(now, pos, value)
}

// Next returns the position that the engine expects, or false while it is joining.
func (e *Engine[T]) Next() (pos uint64, ok bool) { return e.next, !e.joining }

// push handles every case.
func (e *Engine[T]) push(now Time, pos uint64, value T) Reason {
	e.begin(now)
	dropped := e.arrive(pos, value)
	e.enforceLimits()
	e.busy = false
	return dropped
}

// releaseMemory is called now and then while nothing is held.
func (e *Engine[T]) releaseMemory() {
	e.buffer.Reset()
	e.arrivals.compact(e.next)
}

// begin starts a call, and fires the deadlines before now.
func (e *Engine[T]) begin(now Time) {
	if e.enter(now); e.now > e.wake {
		e.expire(e.now - 1)
	}
}

func (e *Engine[T]) enter(now Time) {
	if e.busy {
		panic(reentered)
	}
	e.busy = true
	e.now = max(e.now, now)
}

// sendRun sends the held messages that follow on from next.
func (e *Engine[T]) sendRun() {
	for more := true; more; {
		var run []Entry[T]
		if e.ring != nil {
			run, more = e.ring.TakeRun(e.next)
		} else {
			run, more = e.buffer.TakeRun(e.next)
		}
		e.run, e.runEnd = run, e.next+uint64(len(run))
		for i := range run {
			if e.halt.Load() {
				panic(errHalted)
			}
			entry, waits := &run[i], &e.counters.waits
			waited := time.Duration(e.now - entry.Arrived)
			if !waits.tryAdd(waited) {
				waited = waits.add(entry.Arrived, e.now)
			}
			e.held--
			e.next++
			e.handler.Send(Sent[T]{Pos: e.next - 1, Value: entry.Value, Waited: waited, Reason: Buffered})
			var zero T
			entry.Value = zero
		}
	}
	if e.held == 0 {
		e.run = nil
		e.wake = max(e.wake, e.now+Time(e.timeout)) // if the sum overflows, wake stays
	}
}
