package engine

// PushBatch takes in messages that arrive at one instant. It acts as pushes in
// rising order, equal positions in the slice's order, except that a message of
// the batch may be sent as [Buffered] with no wait, and drops may come earlier.
// The slice is left unchanged.
func (e *Engine[T]) PushBatch(now Time, batch []Message[T]) {
	if e.enter(now) {
		e.expire(e.now - 1)
	}
	if e.held == 0 {
		batch = e.passThrough(batch)
	}
	if len(batch) > 0 {
		// Storing all and draining once is what makes a batch fast: it replaces
		// a choice for each message, which no CPU can predict, with two loops.
		e.storeBatch(batch)
		e.sendRun()
		e.enforceCapacity()
	}
	e.busy = false
}

// passThrough sends the leading messages that are in order, and returns the rest.
func (e *Engine[T]) passThrough(batch []Message[T]) []Message[T] {
	for i := range batch {
		m := &batch[i]
		if m.Pos != e.next || m.Pos == strayPos {
			return batch[i:]
		}
		e.next++
		e.handler.Send(Sent[T]{Pos: m.Pos, Value: m.Value, Reason: Passthru})
		if e.next%idleResetInterval == 0 {
			e.buffer.Reset()
		}
	}
	return nil
}

// storeBatch holds each message that it can, the one at next too, and drops the rest.
func (e *Engine[T]) storeBatch(batch []Message[T]) {
	var highest uint64
	if e.batchBuffer != nil {
		e.refused, highest = e.batchBuffer.InsertBatch(e.next, e.now, batch, e.refused[:0])
	} else {
		highest = e.insertEach(batch)
	}
	if stored := len(batch) - len(e.refused); stored > 0 {
		e.held += stored
		e.counters.stored += uint64(stored)
		if e.arrivals.add(highest, e.now) {
			e.arrivals.compact(e.next)
		}
	}
	for _, i := range e.refused {
		e.refuse(batch[i].Pos, batch[i].Value)
	}
}

// insertEach does the work of InsertBatch, and returns the highest position stored.
func (e *Engine[T]) insertEach(batch []Message[T]) (highest uint64) {
	e.refused = e.refused[:0]
	for i := range batch {
		m := &batch[i]
		if m.Pos >= e.next && m.Pos != strayPos && e.buffer.Insert(e.next, m.Pos, Entry[T]{Value: m.Value, Arrived: e.now}) {
			highest = max(highest, m.Pos)
		} else {
			e.refused = append(e.refused, i)
		}
	}
	return highest
}
