package engine

// Flush gives up on every gap, after firing the deadlines before now.
// The engine stays usable.
func (e *Engine[T]) Flush(now Time) {
	e.begin(now)
	e.flush()
	e.busy = false
}

func (e *Engine[T]) flush() {
	e.giveUpAllGaps()
	e.clearSuspects()
}

func (e *Engine[T]) giveUpAllGaps() {
	for e.held > 0 {
		e.giveUpGap(Flush, strayPos)
	}
}

// SkipTo gives up on all that is missing below pos, after firing the deadlines
// before now. It sends what is held there, and the run that follows.
func (e *Engine[T]) SkipTo(now Time, pos uint64) {
	e.begin(now)
	e.clearSuspects()
	for e.next < pos || e.joining {
		e.giveUpGap(Manual, pos)
	}
	e.busy = false
}

func (e *Engine[T]) enforceLimits() {
	e.makeRoom()
	e.notePeak()
}

// makeRoom does nothing under Strict, which is only over a limit after a restore under lower ones.
func (e *Engine[T]) makeRoom() {
	for e.held > 0 && e.exceeds(e.held, e.bytes) && !e.config.Strict {
		e.giveUpGap(Full, strayPos)
	}
}

func (e *Engine[T]) notePeak() {
	e.peakHeld = max(e.peakHeld, e.allHeld())
	e.roomBelow = min(e.peakHeld, e.config.Capacity)
}

// giveUpGap skips to the lowest held position, or to end if that is lower, and
// sends the run there. A stream that is joining starts there instead.
func (e *Engine[T]) giveUpGap(reason Reason, end uint64) {
	if e.held > 0 {
		lowest, ok := e.buffer.Lowest()
		if !ok || lowest <= e.next && !e.joining {
			panic(brokenBuffer)
		}
		end = min(end, lowest)
	}
	if e.joining {
		e.startAt(end, false)
		e.sendRun()
		return
	}
	skipped := Skipped{First: e.next, Count: end - e.next, Reason: reason}
	e.remember(gap{e.next, end, e.heldSince()})
	e.counters.skipped[reason] += skipped.Count
	e.next = end
	if e.handler.Skip != nil {
		e.handler.Skip(skipped)
	}
	e.sendRun()
}

const brokenBuffer = "engine: the buffer broke its contract; check it with package buffertest"
