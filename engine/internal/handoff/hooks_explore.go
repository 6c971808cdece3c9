//go:build explore

package handoff

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/reseq/reseq/engine/internal/explore"
)

const explored = true

type channelPointer struct {
	real atomic.Pointer[chan struct{}]
	name atomic.Uint64 // counts the changes: unlike an address, the same in every run
}

func (p *channelPointer) Load() *chan struct{} {
	explore.Step()
	explore.Observe(p.name.Load())
	return p.real.Load()
}

func (p *channelPointer) CompareAndSwap(old, value *chan struct{}) bool {
	explore.Step()
	swapped := p.real.CompareAndSwap(old, value)
	if swapped {
		explore.Observe(p.name.Add(1))
	}
	return observe(swapped)
}

func observe(outcome bool) bool {
	if outcome {
		explore.Observe(1)
	}
	return outcome
}

func step() { explore.Step() }

func saw(value uint64) { explore.Observe(value) }

func knowsOnly(place string, values ...uint64) {
	explore.Forget(explore.Mix(maphash.String(placeSeed, place), values...))
}

var placeSeed = maphash.MakeSeed()

func beforeReceive(a, b <-chan struct{}) {
	explore.StepWhen(func() bool { return isReady(a) || isReady(b) })
}

// isReady takes nothing from the channel: one with a buffer carries tokens, and the others are only closed.
func isReady(c <-chan struct{}) bool {
	if cap(c) > 0 {
		return len(c) > 0
	}
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func exploredHint() (lane int, ok bool) { return explore.Hint() }
