package engine

import (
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
	sent := Sent[T]{Reason: Buffered} // a literal for each message would zero a large value first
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
			if sent.Waited = time.Duration(e.now - entry.Arrived); !waits.tryAdd(sent.Waited) {
				sent.Waited = waits.add(entry.Arrived, e.now)
			}
			sent.Pos, sent.Value = e.next, entry.Value
			e.held--
			e.next++
			e.handler.Send(sent)
			var zero T
			entry.Value = zero
		}
	}
	if e.held == 0 {
		e.run = nil
		e.wake = max(e.wake, e.now+Time(e.timeout)) // if the sum overflows, wake stays
	}
}
