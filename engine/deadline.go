package engine

import (
	"cmp"
	"slices"
	"time"
)

// Advance fires the deadlines at or before now.
func (e *Engine[T]) Advance(now Time) {
	e.enter(now)
	if e.now >= e.wake {
		e.expire(e.now)
	}
	e.busy = false
}

// Deadline returns the earliest time at which Advance has work to do.
// There is none while nothing is held, or without [Config].MaxWait.
func (e *Engine[T]) Deadline() (at Time, ok bool) {
	if e.timeout == 0 || e.allHeld() == 0 {
		return 0, false
	}
	return e.heldSince().Add(e.timeout), true
}

// SetMaxWait changes [Config].MaxWait, also for what is held, after firing the deadlines before now.
func (e *Engine[T]) SetMaxWait(now Time, maxWait time.Duration) error {
	config := e.config
	config.MaxWait = maxWait
	if err := config.Validate(); err != nil {
		return err
	}
	e.begin(now)
	e.setMaxWait(maxWait)
	e.busy = false
	return nil
}

func (e *Engine[T]) setMaxWait(maxWait time.Duration) {
	e.jumps.forgetOldRestart(e.now, e.config.MaxWait)
	hadDeadlines := e.config.MaxWait > 0
	e.config.MaxWait = maxWait
	if hadDeadlines != (maxWait > 0) {
		held := e.heldInOrderOfArrival(false)
		e.arrivals.reset(maxWait > 0 || e.listsAlways)
		for _, m := range held {
			e.list(m.pos, m.at)
		}
	}
	e.careful = e.joining || e.config.watchesEachMessage()
	e.updateTimeout()
}

// heldInOrderOfArrival copies what is in the buffer. Those of one instant are in
// rising order, unless all are listed, and so their true order is known.
func (e *Engine[T]) heldInOrderOfArrival(allAreListed bool) (held []timed[T]) {
	for pos, entry := range e.buffer.All() {
		held = append(held, timed[T]{pos, entry.Value, entry.Arrived})
	}
	rank := map[uint64]int{}
	if allAreListed {
		for i := e.arrivals.head; i < e.arrivals.tail; i++ {
			rank[e.arrivals.list[i].pos] = i
		}
	}
	slices.SortStableFunc(held, func(a, b timed[T]) int { return cmp.Or(cmp.Compare(a.at, b.at), rank[a.pos]-rank[b.pos]) })
	return held
}

// heldSince returns the earliest arrival that is listed and still held, or else now.
func (e *Engine[T]) heldSince() Time {
	if oldest, ok := e.arrivals.oldest(e.next); ok {
		return oldest.at
	}
	if len(e.jumps.aside) > 0 {
		return e.jumps.aside[0].at
	}
	return e.now
}

// expire fires the deadlines at or before limit, and moves wake past them.
func (e *Engine[T]) expire(limit Time) {
	if e.timeout == 0 {
		e.wake = never
		return
	}
	for {
		deadline, ok := e.Deadline()
		switch {
		case !ok:
			e.wake = e.now.Add(e.timeout)
			return
		case deadline > limit:
			e.wake = deadline
			return
		}
		e.fireDeadline()
	}
}

// fireDeadline acts once on the earliest deadline, which Deadline has just found.
func (e *Engine[T]) fireDeadline() { e.giveUpOldest(Timeout) }

// giveUpOldest acts once on the message that heldSince has just found.
func (e *Engine[T]) giveUpOldest(reason Reason) {
	if e.held == 0 {
		e.dropOldestSuspect(Stray)
		return
	}
	if !e.config.Strict {
		e.giveUpGap(reason, strayPos)
		return
	}
	pos := e.arrivals.takeOldest().pos
	entry, ok := e.buffer.Remove(pos)
	if !ok {
		panic(brokenBuffer)
	}
	e.dropHeld(pos, entry.Value, Expired)
}

// dropHeld drops a message that has left the buffer.
func (e *Engine[T]) dropHeld(pos uint64, value T, reason Reason) {
	e.held--
	e.counters.stored--
	defer e.drop(pos, value, reason) // even if Size panics
	e.bytes -= e.sizeOf(value)
}
