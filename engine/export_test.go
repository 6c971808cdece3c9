package engine

import "github.com/reseq/reseq/engine/internal/handoff"

// ErrPosition lets a test tell this error from the others.
var ErrPosition = errPosition

// ShrinkQueue lets a test fill the queue with a few messages.
func (c *Concurrent[T]) ShrinkQueue(lanes, slots int) {
	c.shell.Queue = handoff.New[Message[T]](lanes, slots, 0)
}

// QueueSize is how many messages fit the queue.
func (c *Concurrent[T]) QueueSize() int { return c.shell.Queue.Size() }

// LockStats holds the lock that Stats takes, until unlock is called.
func (c *Concurrent[T]) LockStats() (unlock func()) {
	c.stats.Lock()
	return c.stats.Unlock
}
