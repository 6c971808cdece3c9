package consumer

// lane is the messages that run one at a time: those of a key, a partition, or all. It exists only
// while it has unfinished ones or a task. What every message needs comes first, to share a cache line.
type lane[T any] struct {
	queue      queue[T]     // the head is at work
	task       *Task[T]     // while it runs
	readyAt    int64        // the serial with which it is ready, if that is in no heap
	heap       *laneHeap[T] // that it is in, if any
	stuckPlace int32        // in the scheduler's list, from 1
	backingOff bool
	loads      bool // with Reorder or Divert, messages are unloaded until the stores have told of the key
	reorders   bool // they are then held before they are queued
	trouble    trouble
	parked     queue[T]

	home  map[string]*lane[T]
	name  string
	index int // in its heap

	loaded   bool
	diverted bool
	unloaded queue[T]

	progress  Progress // of all that has left the queue
	held      int
	awaited   uint64    // the position after all that has entered the queue
	partition Partition // where the key was first seen
}

func (l *lane[T]) isRunning() bool { return l.task != nil }
func (l *lane[T]) isHung() bool    { return l.task != nil && l.task.givenUp }
