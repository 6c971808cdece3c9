package engine

import "slices"

// intake is the core of a [Concurrent]. Only Run's goroutine uses it.
type intake[T any] struct {
	*Engine[T]
	owner   *Concurrent[T]
	rewound bool // a Reset has lowered the strict window

	// As of the mark.
	markedAt    Time
	skipTo      uint64
	skipAsked   bool
	fresh       int // messages taken since
	bytesBefore uint64

	taken uint64       // messages ever given to take
	batch []Message[T] // of which these are the last
}

func (in *intake[T]) mark(now Time) {
	in.skipAsked = in.owner.skipAsked.Load() // before skipTo, which is set first
	in.markedAt, in.skipTo, in.fresh, in.bytesBefore = now, in.owner.skipTo.Load(), 0, in.bytesStored
}

func (in *intake[T]) beforeLook() {}

func (in *intake[T]) take(now Time, messages []Message[T]) {
	in.now = max(in.now, now)
	in.fresh += len(messages)
	in.taken += uint64(len(messages))
	in.batch = messages
	if in.rewound {
		messages = in.dropStale(messages)
	}
	if in.batch = in.passThrough(messages); len(in.batch) > 0 {
		in.takeBatch(in.batch, false)
	}
	in.notePeak()
	in.moveWindow()
}

// dropStale drops what only the window before a Reset could have let in, and
// returns the rest. Held, it would take the room of messages that are in the window.
func (in *intake[T]) dropStale(messages []Message[T]) []Message[T] {
	limit := in.highestThatFits()
	isStale := func(m Message[T]) bool { return m.Pos > limit && m.Pos != strayPos }
	if !slices.ContainsFunc(messages, isStale) {
		return messages
	}
	// They go first, because what a panic leaves must be the end of the batch.
	rest := slices.DeleteFunc(slices.Clone(messages), isStale)
	stale := slices.DeleteFunc(messages, func(m Message[T]) bool { return !isStale(m) })
	copy(messages[len(stale):], rest)
	for _, m := range stale {
		in.drop(m.Pos, m.Value, Stale)
	}
	return messages[len(stale):]
}

func (in *intake[T]) reset(now Time, first uint64) {
	in.owner.skipTo.Store(0)
	in.Reset(now, first)
	if window := in.owner.window; window != nil && in.highestThatFits() < window.Limit() {
		in.rewound = true
	}
}

func (in *intake[T]) overdue() bool {
	return in.isDue() || in.isOverfull() || in.next < in.skipTo || in.joining && in.skipAsked
}

func (in *intake[T]) beforeCall() { in.wake = never }

func (in *intake[T]) giveUp() {
	switch {
	case in.isDue():
		in.fireDeadline()
	case in.isOverfull():
		in.giveUpGap(Full, strayPos)
	default:
		in.giveUpGap(Manual, in.skipTo)
	}
}

func (in *intake[T]) isDue() bool {
	deadline, ok := in.Deadline()
	return ok && deadline <= in.markedAt
}

func (in *intake[T]) isOverfull() bool {
	return !in.config.Strict && in.held > 0 && in.exceeds(in.held-in.fresh, in.bytes-int(in.bytesStored-in.bytesBefore))
}

func (in *intake[T]) sent() uint64 { return in.next + sum(in.counters.dropped) }

func (in *intake[T]) publish() {
	in.moveWindow()
	in.owner.stats.store(in.Stats())
}

func (in *intake[T]) moveWindow() {
	if window := in.owner.window; window != nil {
		window.Move(in.highestThatFits())
	}
}

// highestThatFits bounds the positions that Strict can never drop as full.
func (e *Engine[T]) highestThatFits() uint64 {
	return e.next + min(uint64(e.config.Capacity), strayPos-e.next)
}

func (in *intake[T]) requestHalt() { in.halt.Store(true) }

func (in *intake[T]) abandon() []Message[T] {
	rest := in.restOfBatch(in.batch, int(in.taken-in.Stats().Pushed))
	return append(in.takeAllHeld(), rest...)
}

func (in *intake[T]) reject(m Message[T]) { in.drop(m.Pos, m.Value, Aborted) }

// takeAllHeld empties the engine: the rest of a run that a panic cut short, and the buffer.
func (e *Engine[T]) takeAllHeld() (held []Message[T]) {
	for pos := e.next; pos < e.runEnd; pos++ {
		held = append(held, Message[T]{Pos: pos, Value: e.run[len(e.run)-int(e.runEnd-pos)].Value})
	}
	for pos, entry := range e.buffer.All() {
		held = append(held, Message[T]{Pos: pos, Value: entry.Value})
	}
	e.buffer.Reset()
	clear(e.run) // only now: after a run has ended, this may be storage that is in use again
	e.counters.stored -= uint64(e.held)
	e.held = 0
	return held
}

// restOfBatch returns the last n messages of a batch that a panic cut short,
// in the order in which they would have been handled.
func (e *Engine[T]) restOfBatch(batch []Message[T], n int) (rest []Message[T]) {
	if len(e.order) == 0 {
		return batch[len(batch)-n:]
	}
	for _, i := range e.order[len(e.order)-n:] {
		rest = append(rest, batch[i])
	}
	return rest
}
