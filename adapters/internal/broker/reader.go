package broker

import (
	"context"
	"fmt"

	"github.com/reseq/reseq/engine/consumer"
)

// Reader turns a broker's deliveries into messages.
type Reader[T any] struct {
	Key func(T) string
	// Position reads the broker's usual header, unless With has replaced it.
	Position func(T) (uint64, error)
	// IsLetter reports whether a delivery has [ErrorHeader], and so is a dead letter that was put back.
	IsLetter func(T) bool
}

// With returns the reader for a user's config, and for their own way to read a position, if they have one.
func (r Reader[T]) With(config consumer.Config, position func(T) (uint64, error)) Reader[T] {
	switch {
	case config.Reorder == nil:
		r.Position = nil
	case position != nil:
		r.Position = position
	}
	return r
}

// Message gives no key to a delivery whose position cannot be read, so that it disturbs no order. Guard fails it.
func (r Reader[T]) Message(offset int64, delivery T) consumer.Message[T] {
	m := consumer.Message[T]{Offset: offset, Key: r.Key(delivery), Value: delivery, Redriven: r.IsLetter(delivery)}
	if r.Position != nil && m.Key != "" {
		var err error
		if m.Pos, err = r.Position(delivery); err != nil {
			m.Key = ""
		}
	}
	return m
}

// Guard wraps handle, and sends deliveries whose position cannot be read to the failure policy instead.
func (r Reader[T]) Guard(handle func(context.Context, consumer.Message[T]) error) func(context.Context, consumer.Message[T]) error {
	if r.Position == nil || handle == nil {
		return handle
	}
	return func(ctx context.Context, m consumer.Message[T]) error {
		if m.Key == "" && r.Key(m.Value) != "" {
			_, err := r.Position(m.Value)
			return fmt.Errorf("%w: %w", consumer.ErrPermanent, err)
		}
		return handle(ctx, m)
	}
}
