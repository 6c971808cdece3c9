package engine

import (
	"cmp"
	"slices"
)

// PushBatch takes in messages that arrive at one instant. It acts as pushes in
// rising order, equal positions in the slice's order, except that a message of
// the batch may be sent as [Buffered] with no wait, and drops may come earlier.
// With [Config].MaxJump it keeps the slice's order. The slice is left unchanged.
func (e *Engine[T]) PushBatch(now Time, batch []Message[T]) {
	e.begin(now)
	if batch = e.passThrough(batch); len(batch) > 0 {
		e.takeBatch(batch, true)
		e.enforceLimits()
	}
	e.busy = false
}

// passThrough sends the leading messages that are in order, and returns the rest.
func (e *Engine[T]) passThrough(batch []Message[T]) []Message[T] {
	if e.held > 0 || e.careful {
		return batch
	}
	sent := Sent[T]{Reason: Passthru}
	for i := range batch {
		m := &batch[i]
		if m.Pos != e.next || m.Pos == strayPos {
			return batch[i:]
		}
		if e.halt.Load() {
			panic(errHalted)
		}
		e.next++
		sent.Pos, sent.Value = m.Pos, m.Value
		e.handler.Send(sent)
		if e.next%idleResetInterval == 0 {
			e.releaseMemory()
		}
	}
	return nil
}

// takeBatch sends, holds or drops each message. Unless it may skip, it gives up on no gap.
func (e *Engine[T]) takeBatch(batch []Message[T], maySkip bool) {
	if e.careful || e.config.Strict && e.held+len(batch) > e.config.Capacity {
		e.arriveInTurn(batch, maySkip)
		e.order = e.order[:0]
		return
	}
	e.storeBatch(batch)
	e.order = e.order[:0]
	e.sendRun()
}

// arriveInTurn is for when each message's fate depends on those before it.
func (e *Engine[T]) arriveInTurn(batch []Message[T], maySkip bool) {
	for i := range batch {
		e.order = append(e.order, i)
	}
	if e.config.MaxJump == 0 {
		slices.SortFunc(e.order, func(i, j int) int { return cmp.Or(cmp.Compare(batch[i].Pos, batch[j].Pos), i-j) })
	}
	for _, i := range e.order {
		if e.halt.Load() {
			panic(errHalted)
		}
		if maySkip && e.now > e.wake { // the timeout has adapted
			e.expire(e.now - 1)
		}
		if e.arrive(batch[i].Pos, batch[i].Value); maySkip {
			e.makeRoom()
		}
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
		e.noteStored(stored, highest, e.now)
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
