package engine

import (
	"cmp"
	"errors"

	"github.com/reseq/reseq/ringbuf"
)

// New returns an engine on the ring buffer.
func New[T any](config Config, handler Handler[T]) (*Engine[T], error) {
	return NewWithBuffer(config, handler, ringbuf.New[T]())
}

// NewWithBuffer returns an engine that owns the given empty buffer.
func NewWithBuffer[T any](config Config, handler Handler[T], buffer Buffer[T]) (*Engine[T], error) {
	if err := cmp.Or(config.Validate(), checkHandler(config, handler.Send != nil, handler.Size != nil), checkBuffer(buffer)); err != nil {
		return nil, err
	}
	e := new(Engine[T])
	e.init(config, handler, buffer)
	return e, nil
}

func checkHandler(config Config, hasSend, hasSize bool) error {
	switch {
	case !hasSend:
		return errors.New("engine: Handler.Send is nil")
	case config.MaxBytes > 0 && !hasSize:
		return errors.New("engine: Config.MaxBytes needs Handler.Size")
	}
	return nil
}

func checkBuffer[T any](buffer Buffer[T]) error {
	if buffer == nil {
		return errors.New("engine: the buffer is nil")
	}
	if _, holds := buffer.Lowest(); holds {
		return errors.New("engine: the buffer is not empty")
	}
	return nil
}

func (e *Engine[T]) init(config Config, handler Handler[T], buffer Buffer[T]) {
	config.Capacity = cmp.Or(config.Capacity, DefaultCapacity)
	e.now, e.wake, e.timeout, e.handler, e.buffer, e.config = earliest, earliest, config.MaxWait, handler, buffer, config
	e.batchBuffer, _ = buffer.(BatchBuffer[T])
	e.ring, _ = buffer.(*ringbuf.Ring[T])
	if config.AdaptLate > 0 {
		e.learner = newLearner(config.AdaptLate)
	}
	if config.MaxBytes > 0 { // here, so that sendRun need not know of bytes
		e.handler.Send = func(s Sent[T]) {
			if s.Reason == Buffered {
				e.bytes -= sizeOrSend(&handler, &s)
			}
			handler.Send(s)
		}
	}
	e.startAfresh(config.First, config.Join)
}

// sizeOrSend sends the message if Size panics, because it is held no more.
func sizeOrSend[T any](handler *Handler[T], s *Sent[T]) (size int) {
	sized := false
	defer func() {
		if !sized {
			handler.Send(*s)
		}
	}()
	size, sized = handler.Size(s.Value), true
	return size
}
