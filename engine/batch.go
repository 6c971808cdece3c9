package engine

import (
	"cmp"
	"slices"
)

// PushBatch takes in messages that arrive at one instant. It acts as pushes in
// rising order, equal positions in the slice's order, except that a message of
// the batch may be sent as [Buffered] with no wait, and drops may come earlier.
// The slice is left unchanged.
func (e *Engine[T]) PushBatch(now Time, batch []Message[T]) {
	e.begin(now)
	if batch = e.passThrough(batch); len(batch) > 0 {
		e.takeBatch(batch)
		e.sendRun()
		e.enforceCapacity()
	}
	e.busy = false
}

// passThrough sends the leading messages that are in order, and returns the rest.
func (e *Engine[T]) passThrough(batch []Message[T]) []Message[T] {
	if e.held > 0 {
		return batch
	}
	for i := range batch {
		m := &batch[i]
		if m.Pos != e.next || m.Pos == strayPos {
			return batch[i:]
		}
		if e.halt.Load() {
			panic(errHalted)
		}
		e.next++
		e.handler.Send(Sent[T]{Pos: m.Pos, Value: m.Value, Reason: Passthru})
		if e.next%idleResetInterval == 0 {
			e.releaseMemory()
		}
	}
	return nil
}

// takeBatch sends, holds or drops each message. It gives up on no gap, and may
// leave the message at next held, so sendRun must follow.
func (e *Engine[T]) takeBatch(batch []Message[T]) {
	if e.config.expiresMessages() || e.config.Strict && e.held+len(batch) > e.config.Capacity {
		e.arriveRising(batch)
	} else {
		e.storeBatch(batch)
	}
	e.order = e.order[:0]
}

// arriveRising is for when the order decides which messages fit, or expire first.
func (e *Engine[T]) arriveRising(batch []Message[T]) {
	for i := range batch {
		e.order = append(e.order, i)
	}
	slices.SortFunc(e.order, func(i, j int) int { return cmp.Or(cmp.Compare(batch[i].Pos, batch[j].Pos), i-j) })
	for _, i := range e.order {
		if e.halt.Load() {
			panic(errHalted)
		}
		e.arrive(batch[i].Pos, batch[i].Value)
	}
}

// storeBatch is what makes a batch fast. Storing all and draining once replaces
// a choice for each message, which no CPU can predict, with two loops.
func (e *Engine[T]) storeBatch(batch []Message[T]) {
	var highest uint64
	if e.batchBuffer != nil {
		e.order, highest = e.batchBuffer.InsertBatch(e.next, e.now, batch, e.order)
	} else {
		highest = e.insertEach(batch)
	}
	if stored := len(batch) - len(e.order); stored > 0 {
		e.noteStored(stored, highest)
	}
	for _, refused := range e.order {
		e.refuse(batch[refused].Pos, batch[refused].Value)
	}
}

// insertEach does the work of InsertBatch, and returns the highest position stored.
func (e *Engine[T]) insertEach(batch []Message[T]) (highest uint64) {
	for i := range batch {
		m := &batch[i]
		if m.Pos >= e.next && m.Pos != strayPos && e.buffer.Insert(e.next, m.Pos, Entry[T]{Value: m.Value, Arrived: e.now}) {
			highest = max(highest, m.Pos)
		} else {
			e.order = append(e.order, i)
		}
	}
	return highest
}
