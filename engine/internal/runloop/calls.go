package runloop

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/reseq/reseq/engine/internal/handoff"
	"github.com/reseq/reseq/engine/internal/snapshot"
	"github.com/reseq/reseq/ringbuf"
)

// call is work that another goroutine needs done on Run's.
type call struct {
	do   func(now ringbuf.Time)
	done chan struct{}
}

// Call returns once Run has taken in what was pushed before, and has run do.
func (s *Shell[M]) Call(ctx context.Context, do func(now ringbuf.Time)) error {
	c := call{do, make(chan struct{})}
	for submit := s.calls; ; submit = nil {
		select {
		case submit <- c:
			s.Queue.Wake()
		case <-c.done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ended:
			select {
			case <-c.done:
				return nil
			default:
				return handoff.ErrClosed
			}
		}
	}
}

// Ask is Call for a question with an answer.
func Ask[M, A any](ctx context.Context, s *Shell[M], question func(now ringbuf.Time) A) (A, error) {
	var answer A
	if err := s.Call(ctx, func(now ringbuf.Time) { answer = question(now) }); err != nil {
		var none A // Run may still write the answer
		return none, err
	}
	return answer, nil
}

// Snapshot makes Run write a snapshot into memory, and then copies it to w. Run never gets w, because it may still
// answer after ctx has ended.
func (s *Shell[M]) Snapshot(ctx context.Context, w io.Writer, write func(io.Writer, ringbuf.Time) error) error {
	var file bytes.Buffer
	refused, err := Ask(ctx, s, func(now ringbuf.Time) error { return write(&file, now) })
	if err := cmp.Or(err, refused); err != nil {
		return err
	}
	return snapshot.WriteFile(w, file.Bytes())
}

// Published is a value that Run shows to other goroutines. No push takes its lock.
type Published[S any] struct {
	sync.Mutex
	value S
}

// Load returns the latest value.
func (p *Published[S]) Load() S {
	p.Lock()
	defer p.Unlock()
	return p.value
}

// Store replaces it.
func (p *Published[S]) Store(value S) {
	p.Lock()
	p.value = value
	p.Unlock()
}
