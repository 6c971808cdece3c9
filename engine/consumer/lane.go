package consumer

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
	trouble    trouble
	stuckPlace int // in the scheduler's list, from 1

	heap    *laneHeap[T] // that it is in, if any
	index   int
	readyAt int64 // the serial with which it is ready, if that is in no heap

	// With Reorder or Divert, messages are unloaded until the stores have told of the key.
	loads    bool
	loaded   bool
	diverted bool
	unloaded queue[T]

	// With Reorder, they are then held before they are queued.
	reorders  bool
	progress  Progress // of all that has left the queue
	held      int
	awaited   uint64    // the position after all that has entered the queue
	partition Partition // where the key was first seen
}
