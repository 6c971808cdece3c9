package consumer

import "github.com/reseq/reseq/internal/heap"

// lane is the messages that run one at a time: those of a key, a partition, or
// all. It exists only while it has unfinished ones or a task.
type lane[T any] struct {
	home   map[string]*lane[T]
	name   string
	queue  queue[T] // the head is at work
	parked queue[T]

	task       Task[T]
	running    bool
	backingOff bool
	slow       bool

	heap  *heap.Heap[*lane[T]] // that it is in, if any
	index int

	// With Reorder, messages are unloaded until the key's progress is known. Then they are held, then queued.
	reorders     bool
	loaded       bool
	loadFailures int
	progress     Progress // of all that has left the queue
	unloaded     queue[T]
	held         int
	awaited      uint64    // the position after all that has entered the queue
	partition    Partition // where the key was first seen
}

// enter moves the lane to a heap, in which its rank is a serial or a time.
func (l *lane[T]) enter(h *heap.Heap[*lane[T]], rank int64) {
	l.leaveHeap()
	l.heap = h
	h.Push(heap.Item[*lane[T]]{Rank: rank, Value: l, Index: &l.index})
}

func (l *lane[T]) leaveHeap() {
	if l.heap != nil {
		l.heap.Remove(l.index)
		l.heap = nil
	}
}
