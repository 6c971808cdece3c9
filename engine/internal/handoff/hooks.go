//go:build !explore

package handoff

import "sync/atomic"

// With the explore tag, each hook hands control to a deterministic scheduler. Here every call
// of one is behind this constant, since a user's package could not inline even an empty function.
const explored = false

type (
	channelPointer    = atomic.Pointer[chan struct{}]
	rendezvous[T any] = channelRendezvous[T]
)

// step stands before each shared access.
func step() {}

// saw follows each shared access that reads.
func saw(uint64) {}

// beforeReceive stands before a receive that may block.
func beforeReceive(_, _ <-chan struct{}) {}

// knowsOnly declares that, of all that the current put has read, only these values still matter at this place. It
// lets an exploration see that two runs have reached the same state.
func knowsOnly(string, ...uint64) {}

// exploredHint returns the lane that an explored thread should try first.
func exploredHint() (lane int, ok bool) { return 0, false }
