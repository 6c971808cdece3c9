package engine

// arrive sends, holds or drops one message. It enforces no limit by giving up on a gap.
func (e *Engine[T]) arrive(pos uint64, value T) (dropped Reason) {
	if e.config.MaxJump > 0 && pos != strayPos {
		if e.isSuspect(pos) {
			return e.setAside(pos, value)
		}
		e.clearSuspects()
	}
	switch {
	case pos < e.next || pos == strayPos:
		return e.refuse(pos, value)
	case pos == e.next && !e.joining:
		e.learnFromTaken(pos)
		e.next++
		e.handler.Send(Sent[T]{Pos: pos, Value: value, Reason: Passthru})
		if e.held > 0 {
			e.sendRun()
		} else if e.next%idleResetInterval == 0 {
			e.releaseMemory()
		}
	case !e.buffer.Insert(e.next, pos, Entry[T]{Value: value, Arrived: e.now}):
		return e.refuse(pos, value)
	case e.config.Strict && e.exceeds(e.held+1, e.bytes+e.sizeOf(value)): // only the insert could tell it from a duplicate
		e.buffer.Remove(pos)
		return e.drop(pos, value, Full)
	default:
		e.learnFromTaken(pos)
		e.noteHeld(pos, value, e.now)
	}
	return 0
}

// noteHeld accounts for a message that has just been inserted.
func (e *Engine[T]) noteHeld(pos uint64, value T, arrived Time) {
	e.noteStored(1, pos, arrived)
	if e.careful {
		size := e.sizeOf(value)
		e.bytes += size
		e.bytesStored += uint64(size)
		e.jumps.highest = max(e.jumps.highest, pos)
	}
}

func (e *Engine[T]) noteStored(n int, highest uint64, arrived Time) {
	e.held += n
	e.counters.stored += uint64(n)
	e.list(highest, arrived)
}

func (e *Engine[T]) list(pos uint64, arrived Time) {
	if e.config.expiresMessages() {
		e.arrivals.highest = 0
	}
	if e.arrivals.add(pos, arrived) {
		e.arrivals.compact(e.next)
	}
}

func (e *Engine[T]) sizeOf(value T) int {
	if e.config.MaxBytes == 0 {
		return 0
	}
	return e.handler.Size(value)
}

func (e *Engine[T]) exceeds(held, bytes int) bool {
	return held > e.config.Capacity || bytes > e.config.MaxBytes
}

// allHeld counts the suspects too.
func (e *Engine[T]) allHeld() int { return e.held + len(e.jumps.aside) }

// refuse drops a message that can be neither sent nor held.
func (e *Engine[T]) refuse(pos uint64, value T) Reason {
	reason := Duplicate
	if pos == strayPos {
		reason = Stray
	} else if e.history.isLate(pos) {
		reason = Late
		e.learnFromLate(pos)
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
