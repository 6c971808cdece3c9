package handoff

import "sync/atomic"

// word is an atomic.Uint64 that a user's package can inline. For that it must be
// generic, like the queue that it is part of, and call the functions of sync/atomic.
type word[Owner any] struct {
	_     [0]atomic.Uint64 // aligns value on 32-bit machines
	value uint64
}

func (w *word[Owner]) Load() uint64 {
	if explored {
		step()
	}
	value := atomic.LoadUint64(&w.value)
	if explored {
		saw(value)
	}
	return value
}

func (w *word[Owner]) Store(value uint64) {
	if explored {
		step()
	}
	atomic.StoreUint64(&w.value, value)
}

func (w *word[Owner]) CompareAndSwap(old, value uint64) bool {
	if explored {
		step()
	}
	swapped := atomic.CompareAndSwapUint64(&w.value, old, value)
	if explored && swapped {
		saw(1)
	}
	return swapped
}
