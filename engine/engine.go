package engine

import (
	"cmp"
	"errors"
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

	handler  Handler[T]
	buffer   Buffer[T]
	ring     *ringbuf.Ring[T] // buffer again, if it is the ring: a direct call can be inlined
	arrivals arrivals
	peakHeld int // at most config.Capacity
	counters counters
	history  history
	config   Config

	batchBuffer BatchBuffer[T] // buffer again, if it has the fast path
	refused     []int          // scratch for PushBatch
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
	if e.enter(now) {
		e.expire(e.now - 1)
	}
	var dropped Reason
	switch {
	case pos == e.next && pos != strayPos:
		e.next++
		e.handler.Send(Sent[T]{Pos: pos, Value: value, Reason: Passthru})
		if e.held > 0 {
			e.sendRun()
		} else if e.next%idleResetInterval == 0 {
			e.buffer.Reset()
		}
	case pos > e.next && pos != strayPos && e.buffer.Insert(e.next, pos, Entry[T]{Value: value, Arrived: e.now}):
		e.held++
		e.counters.stored++
		if e.arrivals.add(pos, e.now) {
			e.arrivals.compact(e.next)
		}
		if e.held > e.peakHeld {
			e.enforceCapacity()
		}
	default:
		dropped = e.refuse(pos, value)
	}
	e.busy = false
	return dropped
}

// Flush gives up on every gap, after firing the deadlines before now.
// The engine stays usable.
func (e *Engine[T]) Flush(now Time) {
	if e.enter(now) {
		e.expire(e.now - 1)
	}
	for e.held > 0 {
		e.giveUpGap(Flushed)
	}
	e.busy = false
}

// enter begins a call, and reports whether a deadline may have passed.
func (e *Engine[T]) enter(now Time) bool {
	if e.busy {
		panic("engine: called from its own handler, or after that handler panicked")
	}
	e.busy = true
	e.now = max(e.now, now)
	return e.now > e.wake
}

// refuse drops a message that can be neither sent nor held.
func (e *Engine[T]) refuse(pos uint64, value T) Reason {
	reason := Duplicate
	if pos == strayPos {
		reason = Stray
	} else if e.history.isLate(pos) {
		reason = Late
	}
	e.counters.dropped[reason]++
	if e.handler.Drop != nil {
		e.handler.Drop(Dropped[T]{Pos: pos, Value: value, Reason: reason})
	}
	return reason
}

func (e *Engine[T]) enforceCapacity() {
	for e.held > e.config.Capacity {
		e.giveUpGap(Full)
	}
	e.peakHeld = max(e.peakHeld, e.held)
}

// giveUpGap skips to the lowest held position, and sends the run there.
func (e *Engine[T]) giveUpGap(reason Reason) {
	lowest, ok := e.buffer.Lowest()
	if !ok || lowest <= e.next {
		panic("engine: the buffer broke its contract; check it with package buffertest")
	}
	skipped := Skipped{First: e.next, Count: lowest - e.next, Reason: reason}
	e.history.add(gap{e.next, lowest})
	e.counters.skipped[reason] += skipped.Count
	e.next = lowest
	if e.handler.Skip != nil {
		e.handler.Skip(skipped)
	}
	e.sendRun()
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
		for i := range run {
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
		e.wake = max(e.wake, e.now+Time(e.config.MaxWait)) // if the sum overflows, wake stays
	}
}
