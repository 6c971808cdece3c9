package engine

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
	oldest, ok := e.arrivals.oldest(e.next)
	if !ok {
		return 0, false
	}
	return oldest.at.Add(e.config.MaxWait), true
}

// expire fires the deadlines at or before limit, and moves wake past them.
func (e *Engine[T]) expire(limit Time) {
	if e.config.MaxWait == 0 {
		e.wake = never
		return
	}
	for {
		deadline, ok := e.Deadline()
		switch {
		case !ok:
			e.wake = e.now.Add(e.config.MaxWait)
			return
		case deadline > limit:
			e.wake = deadline
			return
		}
		e.fireDeadline()
	}
}

// fireDeadline acts once on the earliest deadline, which Deadline has just found.
func (e *Engine[T]) fireDeadline() {
	if !e.config.Strict {
		e.giveUpGap(Timeout, strayPos)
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
	e.drop(pos, value, reason)
}
