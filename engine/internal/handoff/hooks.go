//go:build !explore

package handoff

import "sync/atomic"

// With the explore tag, each of these hands control to a deterministic
// scheduler. Here they compile to the bare operation, or to nothing.

type (
	word           = atomic.Uint64
	channelPointer = atomic.Pointer[chan struct{}]
	door[T any]    = channelDoor[T]
)

// step stands before each shared access that is not atomic.
func step() {}

// beforeReceive stands before a receive that may block.
func beforeReceive(_, _ <-chan struct{}) {}

// knowsOnly says that, of all that the current put has read, only these values
// still matter at this place. It lets an exploration see that two runs have met.
func knowsOnly(string, ...uint64) {}

func laneHint() int { return stackHint() }
