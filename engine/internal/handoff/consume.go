package handoff

import "math"

// consumer is the state that only the consuming goroutine touches.
type consumer[T any] struct {
	cursors []cursor
	current int // the lane that Next looks at first

	// What was taken at the door, and is not yet released.
	parcels   [][]T
	parcelled int // items in them
	collected int // how many of them Collect has noted
}

type cursor struct {
	head, tail uint64 // the items that were collected and not yet released
	sealed     bool
}

// Collect notes all that has been published, for Next to return, and counts it.
// Each put that returned before the call is among it, or was collected before.
// So is each put that was parked, which is why no later put gets far ahead of it.
func (q *Queue[T]) Collect() (n int) {
	q.admit(math.MaxInt)
	q.consumer.collected, n = len(q.consumer.parcels), q.consumer.parcelled
	for i := range q.lanes {
		c := &q.consumer.cursors[i]
		c.tail = q.lanes[i].state.Load() / 2
		n += int(c.tail - c.head)
	}
	return n
}

// admit takes the items of the puts that are parked now, until it has limit items.
func (q *Queue[T]) admit(limit int) {
	for range q.door.line() {
		if q.consumer.parcelled >= limit || !q.consumer.keep(q.door.poll()) {
			return
		}
	}
}

func (c *consumer[T]) keep(parcel []T) bool {
	if parcel != nil {
		c.parcels, c.parcelled = append(c.parcels, parcel), c.parcelled+len(parcel)
	}
	return parcel != nil
}

// Next returns some collected items, or none if all were released. They stay
// where they are, and Next returns them again, until Release.
func (q *Queue[T]) Next() []T {
	if q.consumer.collected > 0 {
		return q.consumer.parcels[0]
	}
	for range q.lanes {
		l, c := &q.lanes[q.consumer.current], &q.consumer.cursors[q.consumer.current]
		if c.head != c.tail {
			if explored {
				step()
			}
			items := l.slots[c.head&uint64(len(l.slots)-1):]
			return items[:min(uint64(len(items)), c.tail-c.head)]
		}
		q.consumer.current = (q.consumer.current + 1) & (len(q.lanes) - 1)
	}
	return nil
}

// Release gives back the slots of the items that Next returned.
func (q *Queue[T]) Release(items []T) {
	if c := &q.consumer; c.collected > 0 && len(items) > 0 {
		c.parcels[0] = nil
		c.parcels, c.parcelled, c.collected = c.parcels[1:], c.parcelled-len(items), c.collected-1
		return
	}
	l, c := &q.lanes[q.consumer.current], &q.consumer.cursors[q.consumer.current]
	c.head += uint64(len(items))
	if explored {
		step()
	}
	clear(items)
	l.head.Store(c.head)
	q.admit(q.Size() / 2) // so that their producers refill the lanes meanwhile
}

// Finished reports whether the queue is closed, and no item is in it or can enter it.
func (q *Queue[T]) Finished() bool {
	if !q.Closed() || q.consumer.parcelled > 0 {
		return false
	}
	// A put that missed the closing may still be looking for a lane. Borrowing
	// each empty lane for good leaves it none.
	finished := true
	for i := range q.lanes {
		c := &q.consumer.cursors[i]
		c.sealed = c.sealed || q.lanes[i].state.CompareAndSwap(2*c.head, 2*c.head|borrowed)
		finished = finished && c.sealed
	}
	return finished
}

// Await returns once an item is published or Wake is called, and sometimes for no reason.
// It spins for a moment before it parks, if items are expected soon.
func (q *Queue[T]) Await(soon bool) {
	for spin := 0; soon && spin < q.spins; spin++ {
		if pause(); q.hasItems() {
			return
		}
	}
	// Either a producer sees the flag, or the look after setting it sees that producer's item.
	q.parked.Store(1)
	if !q.hasItems() {
		q.consumer.keep(q.door.await(q.wake))
	}
	q.parked.Store(0)
}

// Linger lets the producers run undisturbed for a moment. Each look at a lane
// takes a cache line from its producer, so under load fewer looks are faster.
func (q *Queue[T]) Linger() {
	for range q.spins {
		pause()
	}
}

// Wake ends the consumer's current or next Await. Any goroutine may call it, and it never blocks.
func (q *Queue[T]) Wake() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func (q *Queue[T]) hasItems() bool {
	for i := range q.lanes {
		if q.lanes[i].state.Load()/2 != q.consumer.cursors[i].head {
			return true
		}
	}
	return q.consumer.parcelled > 0
}
