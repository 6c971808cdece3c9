package engine

import (
	"context"
	"sync"
)

// call is work that another goroutine needs done on Run's.
type call struct {
	do   func(now Time)
	done chan struct{}
}

// call returns once Run has taken in what was pushed before, and has run do.
func (s *shell[M]) call(ctx context.Context, do func(now Time)) error {
	c := call{do, make(chan struct{})}
	for submit := s.calls; ; submit = nil {
		select {
		case submit <- c:
			s.queue.Wake()
		case <-c.done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ended:
			select {
			case <-c.done:
				return nil
			default:
				return ErrClosed
			}
		}
	}
}

func ask[M, A any](ctx context.Context, s *shell[M], question func(now Time) A) (A, error) {
	var answer A
	if err := s.call(ctx, func(now Time) { answer = question(now) }); err != nil {
		var none A // Run may still write the answer
		return none, err
	}
	return answer, nil
}

// published is a value that Run shows to other goroutines. No push takes its lock.
type published[S any] struct {
	lock  sync.Mutex
	value S
}

func (p *published[S]) load() S {
	p.lock.Lock()
	defer p.lock.Unlock()
	return p.value
}

func (p *published[S]) store(value S) {
	p.lock.Lock()
	p.value = value
	p.lock.Unlock()
}
