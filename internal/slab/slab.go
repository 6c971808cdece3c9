// Package slab stores values under small numbers, and uses those again.
package slab

// Slab keeps large values in one place, so that whatever orders them need only move their indexes.
type Slab[V any] struct {
	values []V
	free   []uint32
}

// Add makes room for a value, which the caller must overwrite, and returns its index.
func (s *Slab[V]) Add() (index uint32, value *V) {
	if last := len(s.free) - 1; last >= 0 {
		index, s.free = s.free[last], s.free[:last]
	} else {
		index, s.values = uint32(len(s.values)), append(s.values, *new(V))
	}
	return index, &s.values[index]
}

// At returns the value at an index, or nil if that was never given out. It is valid until the next Add.
func (s *Slab[V]) At(index uint32) *V {
	if int(index) >= len(s.values) {
		return nil
	}
	return &s.values[index]
}

// Free lets Add use an index again.
func (s *Slab[V]) Free(index uint32) { s.free = append(s.free, index) }

// Len returns how many values are stored.
func (s *Slab[V]) Len() int { return len(s.values) - len(s.free) }
