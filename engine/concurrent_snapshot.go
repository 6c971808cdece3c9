package engine

import (
	"bytes"
	"cmp"
	"context"
	"io"
)

// Snapshot has Run call [Engine.Snapshot], and waits as Reset does. Run encodes
// the values, and goes on while the caller's goroutine writes to w.
func (c *Concurrent[T]) Snapshot(ctx context.Context, w io.Writer, values Codec[T]) error {
	return c.snapshot(ctx, w, func(w io.Writer, now Time) error { return c.intake.Snapshot(w, now, values) })
}

// Restore acts as [Engine.Restore] does. It must return before Run or any other method is called.
func (c *Concurrent[T]) Restore(r io.Reader, values Codec[T]) error {
	return c.restore(&c.intake, func() error {
		err := c.intake.Restore(r, Now(), values)
		c.intake.taken = c.intake.Stats().Pushed
		return err
	})
}

// Snapshot writes the state of all keys, as [Concurrent.Snapshot] does.
func (c *ConcurrentKeyed[K, T]) Snapshot(ctx context.Context, w io.Writer, keys Codec[K], values Codec[T]) error {
	return c.snapshot(ctx, w, func(w io.Writer, now Time) error { return c.intake.Snapshot(w, now, keys, values) })
}

// Restore acts as [Keyed.Restore] does. It must return before Run or any other method is called.
func (c *ConcurrentKeyed[K, T]) Restore(r io.Reader, keys Codec[K], values Codec[T]) error {
	return c.restore(&c.intake, func() error { return c.intake.Restore(r, Now(), keys, values) })
}

// snapshot keeps w from Run, which may still answer after ctx has ended.
func (s *shell[M]) snapshot(ctx context.Context, w io.Writer, write func(io.Writer, Time) error) error {
	var file bytes.Buffer
	refused, err := ask(ctx, s, func(now Time) error { return write(&file, now) })
	if err := cmp.Or(err, refused); err != nil {
		return err
	}
	return writeSnapshot(w, file.Bytes())
}

func (s *shell[M]) restore(core core[M], read func() error) error {
	if s.started.Load() {
		return errNotFresh
	}
	defer core.publish()
	return read()
}
