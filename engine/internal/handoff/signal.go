package handoff

import (
	"context"
	"runtime"
)

// signal wakes all goroutines that wait for some condition. Unlike sync.Cond it
// has no lock, which a frozen waiter could hold against the consumer.
//
// A waiter arms it, checks the condition, and only then waits. Whoever makes
// the condition true does so before it fires.
type signal struct{ armed channelPointer }

func (s *signal) arm() <-chan struct{} {
	for {
		if shared := s.armed.Load(); shared != nil {
			return *shared
		}
		if fresh := make(chan struct{}); s.armed.CompareAndSwap(nil, &fresh) {
			return fresh
		}
	}
}

func (s *signal) fire() {
	if shared := s.armed.Load(); shared != nil && s.armed.CompareAndSwap(shared, nil) {
		if explored {
			step()
		}
		close(*shared)
	}
}

func wait(ctx context.Context, fired <-chan struct{}) error {
	if explored {
		beforeReceive(fired, ctx.Done())
	}
	select {
	case <-fired:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// pause keeps the processor busy for about half a microsecond, touching no shared memory.
//
//go:noinline
func pause() {
	var spent uint64
	for i := range uint64(pauseSteps) {
		spent = spent*spent + i
	}
	runtime.KeepAlive(spent)
}

const pauseSteps = 400
