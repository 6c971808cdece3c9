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

// Engine puts one stream in order. One goroutine may use it at a time.
type Engine[T any] struct {
	next uint64 // between calls, all that is held is above it
	held int
	now  Time
	// No deadline, of a message held now or later, is before wake. So the
	// usual push compares two numbers and keeps no timer.
	wake Time
	busy bool // a call is under way, or a handler's panic ended it
	// Run sets halt when its context ends, so that a slow handler is not made to
	// work through all that was taken in. The next send then unwinds the call.
	halt atomic.Bool

	handler  Handler[T]
	buffer   Buffer[T]
	ring     *ringbuf.Ring[T] // buffer again, if it is the ring: a direct call can be inlined
	arrivals arrivals
	peakHeld int // at most config.Capacity
	counters counters
	history  history
	config   Config

	batchBuffer BatchBuffer[T] // buffer again, if it has the fast path
	// While a batch is under way, the indexes of the messages that are handled
	// one by one. This and run say what is left if a handler panics.
	order  []int
	run    []Entry[T] // taken from the buffer, and being sent
	runEnd uint64     // the position after it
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
	if buffer == nil {
		return nil, errors.New("engine: the buffer is nil")
	}
	if _, holds := buffer.Lowest(); holds {
		return nil, errors.New("engine: the buffer is not empty")
	}
	buffer.Reset()
	config.Capacity = cmp.Or(config.Capacity, DefaultCapacity)
	batchBuffer, _ := buffer.(BatchBuffer[T])
	ring, _ := buffer.(*ringbuf.Ring[T])
	if config.expiresMessages() {
		ring = nil // the short way through Push lists too few arrivals
	}
	return &Engine[T]{
		next:        config.First,
		now:         earliest,
		wake:        earliest,
		handler:     handler,
		buffer:      buffer,
		ring:        ring,
		arrivals:    newArrivals(config),
		history:     newHistory(config.First),
		config:      config,
		batchBuffer: batchBuffer,
	}, nil
}

// Push takes in one message, after firing the deadlines before now.
// It returns why the message was dropped, or zero if it was sent or is held.
func (e *Engine[T]) Push(now Time, pos uint64, value T) Reason {
	// These are the two usual cases of push, less all that they do not need.
	if !e.busy && e.now <= now && now <= e.wake {
		e.now = now
		if pos > e.next {
			if e.held < e.peakHeld && e.ring != nil {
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

// push handles every case.
func (e *Engine[T]) push(now Time, pos uint64, value T) Reason {
	e.begin(now)
	dropped := e.arrive(pos, value)
	if e.held > e.peakHeld {
		e.enforceCapacity()
	}
	e.busy = false
	return dropped
}

// arrive sends, holds or drops one message. It gives up on no gap.
func (e *Engine[T]) arrive(pos uint64, value T) (dropped Reason) {
	switch {
	case pos < e.next || pos == strayPos:
		return e.refuse(pos, value)
	case pos == e.next:
		e.next++
		e.handler.Send(Sent[T]{Pos: pos, Value: value, Reason: Passthru})
		if e.held > 0 {
			e.sendRun()
		} else if e.next%idleResetInterval == 0 {
			e.releaseMemory()
		}
	case !e.buffer.Insert(e.next, pos, Entry[T]{Value: value, Arrived: e.now}):
		return e.refuse(pos, value)
	case e.config.Strict && e.held == e.config.Capacity: // only the insert could tell it from a duplicate
		e.buffer.Remove(pos)
		return e.drop(pos, value, Full)
	default:
		e.noteStored(1, pos)
	}
	return 0
}

// noteStored accounts for n messages that have just been inserted.
func (e *Engine[T]) noteStored(n int, highest uint64) {
	e.held += n
	e.counters.stored += uint64(n)
	if e.config.expiresMessages() {
		e.arrivals.highest = 0
	}
	if e.arrivals.add(highest, e.now) {
		e.arrivals.compact(e.next)
	}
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
		panic("engine: called from its own handler, or after that handler panicked")
	}
	e.busy = true
	e.now = max(e.now, now)
}

// refuse drops a message that can be neither sent nor held.
func (e *Engine[T]) refuse(pos uint64, value T) Reason {
	reason := Duplicate
	if pos == strayPos {
		reason = Stray
	} else if e.history.isLate(pos) {
		reason = Late
	}
	return e.drop(pos, value, reason)
}

func (e *Engine[T]) drop(pos uint64, value T, reason Reason) Reason {
	e.counters.dropped[reason]++
	if e.handler.Drop != nil {
		e.handler.Drop(Dropped[T]{Pos: pos, Value: value, Reason: reason})
	}
	return reason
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
			if uint64(waited) <= uint64(waits.longest) && waits.total+waited >= 0 {
				waits.total += waited
			} else {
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
		e.wake = max(e.wake, e.now+Time(e.config.MaxWait)) // if the sum overflows, wake stays
	}
}
