package eventtime

import (
	"cmp"
	"slices"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/internal/snapshot"
)

// entry is a message with its time and its arrival.
type entry[T any] = snapshot.Event[T]

// reach is the most entries that an insert into the ring may shift.
const reach = 64

// queue gives its entries back by time, and equal times in the order of their inserts.
// No insert may be earlier than what was last taken out.
//
// Most messages are nearly in order, so they go into a sorted ring by insertion from its newest end.
// One that belongs further back than reach goes into a radix heap. So the time for each is bounded, whatever the input.
type queue[T any] struct {
	ring       []entry[T] // a power of two of them
	head, tail uint64
	radix      radixHeap[T]

	// Inserts below radixBelow go to the heap. It only rises, so of equal times those in the ring came first.
	// It is the time of an entry of the ring, so the ring is not empty while the heap holds anything.
	radixBelow engine.Time
	// An insert that is further back in time than deep raises radixBelow to the ring's latest time. So while the
	// disorder is deep, nearly all inserts go to the heap, and the processor can predict that branch.
	deep uint64
}

func newQueue[T any]() queue[T] {
	return queue[T]{ring: make([]entry[T], 16), radix: radixHeap[T]{lowest: never}, radixBelow: earliest}
}

func (q *queue[T]) isEmpty() bool    { return q.tail == q.head }
func (q *queue[T]) ringIsFull() bool { return q.tail-q.head == uint64(len(q.ring)) }
func (q *queue[T]) len() int         { return int(q.tail-q.head) + q.radix.len }

func (q *queue[T]) slot(i uint64) *entry[T] { return &q.ring[i&uint64(len(q.ring)-1)] }

// insert returns the entry, with its time set, for the caller to fill.
func (q *queue[T]) insert(at engine.Time) *entry[T] {
	ring, head, i := q.ring, q.head, q.tail
	mask := uint64(len(ring) - 1)
	switch {
	case at < q.radixBelow:
		if end := ring[(i-1)&mask].At; uint64(end-at) > q.deep {
			q.radixBelow = end
		}
		return q.radix.insert(at)
	case i-head > reach && at < ring[(i-reach-1)&mask].At:
		q.radixBelow = ring[(i-1)&mask].At
		q.deep = uint64(q.radixBelow - ring[(i-reach-1)&mask].At)
		return q.radix.insert(at)
	case q.ringIsFull():
		q.grow()
		return q.insert(at)
	}
	q.tail++
	for ; i != head && ring[(i-1)&mask].At > at; i-- {
		ring[i&mask] = ring[(i-1)&mask]
	}
	ring[i&mask].At = at
	return &ring[i&mask]
}

// appendLatest is a faster insert for a time that is not before any other. The caller sets the entry's time too.
// The ring must not be full.
func (q *queue[T]) appendLatest() *entry[T] {
	q.tail++
	return q.slot(q.tail - 1)
}

// take removes the earliest entry, of a queue that is not empty. The entry is valid until the next insert.
func (q *queue[T]) take() *entry[T] {
	if q.radix.lowest < q.slot(q.head).At {
		return q.radix.take()
	}
	q.head++
	return q.slot(q.head - 1)
}

func (q *queue[T]) grow() {
	grown := make([]entry[T], 2*len(q.ring))
	for i := q.head; i != q.tail; i++ {
		grown[i&uint64(len(grown)-1)] = *q.slot(i)
	}
	q.ring = grown
}

// all returns a copy of the entries, in their order.
func (q *queue[T]) all() (all []entry[T]) {
	for i := q.head; i != q.tail; i++ {
		all = append(all, *q.slot(i))
	}
	all = q.radix.appendAll(all)
	slices.SortStableFunc(all, func(a, b entry[T]) int { return cmp.Compare(a.At, b.At) })
	return all
}
