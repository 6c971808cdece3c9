// Package mapbuf is a fourth buffer, as a user would write it in a module of their own.
package mapbuf

import (
	"iter"
	"maps"
	"slices"

	"github.com/reseq/reseq/engine"
)

// Buffer is a map from position to entry.
type Buffer[T any] struct {
	held map[uint64]engine.Entry[T]
	run  [1]engine.Entry[T]
}

func New[T any]() *Buffer[T] { return &Buffer[T]{held: map[uint64]engine.Entry[T]{}} }

func (b *Buffer[T]) Insert(_, pos uint64, entry engine.Entry[T]) bool {
	_, taken := b.held[pos]
	if !taken {
		b.held[pos] = entry
	}
	return !taken
}

func (b *Buffer[T]) TakeRun(pos uint64) (run []engine.Entry[T], more bool) {
	if b.run[0], more = b.Remove(pos); more {
		run = b.run[:]
	}
	return run, more
}

func (b *Buffer[T]) Lowest() (lowest uint64, ok bool) {
	for pos := range b.held {
		if !ok || pos < lowest {
			lowest, ok = pos, true
		}
	}
	return lowest, ok
}

func (b *Buffer[T]) Remove(pos uint64) (engine.Entry[T], bool) {
	entry, ok := b.held[pos]
	delete(b.held, pos)
	return entry, ok
}

func (b *Buffer[T]) All() iter.Seq2[uint64, engine.Entry[T]] {
	return func(yield func(uint64, engine.Entry[T]) bool) {
		for _, pos := range slices.Sorted(maps.Keys(b.held)) {
			if !yield(pos, b.held[pos]) {
				return
			}
		}
	}
}

func (b *Buffer[T]) Reset() { clear(b.held) }
