package engine

// Reset flushes, reports a restart, forgets what was sent and skipped, and expects first.
func (e *Engine[T]) Reset(now Time, first uint64) {
	e.begin(now)
	e.flush()
	e.restart(first, false)
	e.busy = false
}

// restart needs an empty buffer.
func (e *Engine[T]) restart(first uint64, join bool) {
	if !e.joining {
		e.jumps.restarted, e.jumps.oldNext, e.jumps.restartedAt = true, e.next, e.now
	}
	e.startAfresh(first, join)
	e.counters.restarts++
	if e.handler.Restart != nil {
		e.handler.Restart(Restarted{first})
	}
}

func (e *Engine[T]) startAfresh(first uint64, join bool) {
	e.buffer.Reset()
	e.arrivals.reset(e.config.MaxWait > 0 || e.listsAlways)
	e.jumps.highest, e.runEnd = 0, 0
	e.startAt(first, join)
}

func (e *Engine[T]) startAt(first uint64, join bool) {
	if join {
		first = 0
	}
	e.origin += first - e.next
	e.next, e.joining, e.careful = first, join, join || e.config.watchesEachMessage()
	if e.history.reset(first); e.learner != nil {
		e.learner.forgotten = forgottenGaps{}
	}
}
