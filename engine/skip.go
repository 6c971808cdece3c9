package engine

// Flush gives up on every gap, after firing the deadlines before now.
// The engine stays usable.
func (e *Engine[T]) Flush(now Time) {
	e.begin(now)
	for e.held > 0 {
		e.giveUpGap(Flushed, strayPos)
	}
	e.busy = false
}

// SkipTo gives up on all that is missing below pos, after firing the deadlines
// before now. It sends what is held there, and the run that follows.
func (e *Engine[T]) SkipTo(now Time, pos uint64) {
	e.begin(now)
	for e.next < pos {
		e.giveUpGap(Manual, pos)
	}
	e.busy = false
}

func (e *Engine[T]) enforceCapacity() {
	for e.held > e.config.Capacity {
		e.giveUpGap(Full, strayPos)
	}
	e.peakHeld = max(e.peakHeld, e.held)
}

// giveUpGap skips to the lowest held position, or to end if that is lower, and
// sends the run there.
func (e *Engine[T]) giveUpGap(reason Reason, end uint64) {
	if e.held > 0 {
		lowest, ok := e.buffer.Lowest()
		if !ok || lowest <= e.next {
			panic(brokenBuffer)
		}
		end = min(end, lowest)
	}
	skipped := Skipped{First: e.next, Count: end - e.next, Reason: reason}
	e.history.add(gap{e.next, end})
	e.counters.skipped[reason] += skipped.Count
	e.next = end
	if e.handler.Skip != nil {
		e.handler.Skip(skipped)
	}
	e.sendRun()
}

const brokenBuffer = "engine: the buffer broke its contract; check it with package buffertest"
