// Package slicebuf is an engine buffer that keeps messages in a sorted slice.
//
// It is compact, and the distance between positions costs it nothing. An insert
// moves the shorter side of the slice, so it slows with the depth of disorder.
// It keeps the memory of its peak.
package slicebuf

import (
	"iter"

	"github.com/reseq/reseq/engine"
)

const (
	minSize = 32
	// Up to this many entries move faster in a loop than by a search and a copy.
	shortMove = 48
)

// Slice implements [engine.BatchBuffer], which documents its methods.
// One goroutine may use it at a time.
type Slice[T any] struct {
	// positions[head:tail] rises strictly, and entries runs parallel to it.
	// There is room on both sides, so taking from the front moves nothing.
	positions  []uint64
	entries    []engine.Entry[T]
	head, tail int

	sorted []batchItem                        // scratch for InsertBatch
	all    iter.Seq2[uint64, engine.Entry[T]] // made once, so that All allocates nothing
}

// New returns an empty buffer.
func New[T any]() *Slice[T] { return new(Slice[T]) }

// Insert stores entry at pos, unless pos is held already.
func (s *Slice[T]) Insert(_, pos uint64, entry engine.Entry[T]) bool {
	if s.tail == len(s.positions) {
		s.recentre(1)
	}
	positions, entries := s.positions[s.head:s.tail+1], s.entries[s.head:s.tail+1]
	i := len(positions) - 1
	if i > shortMove && positions[i-shortMove] >= pos {
		return s.insertDeep(pos, entry)
	}
	for ; i > 0 && positions[i-1] > pos; i-- {
		positions[i], entries[i] = positions[i-1], entries[i-1]
	}
	s.tail++
	if i > 0 && positions[i-1] == pos {
		s.cut(s.head + i)
		return false
	}
	positions[i], entries[i] = pos, entry
	return true
}

func (s *Slice[T]) insertDeep(pos uint64, entry engine.Entry[T]) bool {
	if s.head == 0 {
		s.recentre(1)
	}
	if pos < s.positions[s.head] {
		s.head--
		s.positions[s.head], s.entries[s.head] = pos, entry
		return true
	}
	i, found := s.search(pos)
	if found {
		return false
	}
	if i-s.head < s.tail-i {
		s.move(s.head-1, s.head, i)
		s.head--
		i--
	} else {
		s.move(i+1, i, s.tail)
		s.tail++
	}
	s.positions[i], s.entries[i] = pos, entry
	return true
}

// TakeRun removes the whole run that starts at pos.
func (s *Slice[T]) TakeRun(pos uint64) (run []engine.Entry[T], more bool) {
	start := s.head
	for _, held := range s.positions[start:s.tail] {
		if held != pos {
			break
		}
		pos++
		s.head++
	}
	return s.entries[start:s.head], false
}

// Lowest returns the lowest position held.
func (s *Slice[T]) Lowest() (pos uint64, ok bool) {
	if s.head == s.tail {
		return 0, false
	}
	return s.positions[s.head], true
}

// Remove removes the entry at pos and returns it.
func (s *Slice[T]) Remove(pos uint64) (entry engine.Entry[T], ok bool) {
	i, found := s.search(pos)
	if found {
		entry = s.entries[i]
		s.cut(i)
	}
	return entry, found
}

// All yields what is held, in rising order.
func (s *Slice[T]) All() iter.Seq2[uint64, engine.Entry[T]] {
	if s.all == nil {
		s.all = s.yieldAll
	}
	return s.all
}

func (s *Slice[T]) yieldAll(yield func(uint64, engine.Entry[T]) bool) {
	for i := s.head; i < s.tail; i++ {
		if !yield(s.positions[i], s.entries[i]) {
			return
		}
	}
}

// Reset empties the buffer.
func (s *Slice[T]) Reset() {
	clear(s.entries[s.head:s.tail])
	s.tail = s.head
}

// search returns the index at which pos is, or would be inserted.
func (s *Slice[T]) search(pos uint64) (i int, found bool) {
	i = s.head
	// Unlike slices.BinarySearch, this loop has no branch that depends on the data.
	for n := s.tail - s.head; n > 0; {
		half := n / 2
		below := 0
		if s.positions[i+half] < pos {
			below = 1
		}
		i += (n - half) & -below
		n = half
	}
	return i, i < s.tail && s.positions[i] == pos
}

// cut closes up index i from the shorter side.
func (s *Slice[T]) cut(i int) {
	if i-s.head < s.tail-i {
		s.move(s.head+1, s.head, i)
		s.entries[s.head] = engine.Entry[T]{}
		s.head++
	} else {
		s.move(i, i+1, s.tail)
		s.tail--
		s.entries[s.tail] = engine.Entry[T]{}
	}
}

// move copies the range [from, end) to index to.
func (s *Slice[T]) move(to, from, end int) {
	copy(s.positions[to:], s.positions[from:end])
	copy(s.entries[to:], s.entries[from:end])
}

// recentre makes room on both sides, and for at least extra entries at the back.
func (s *Slice[T]) recentre(extra int) {
	old, n := *s, s.tail-s.head
	grown := 2*(n+extra) > len(s.positions)
	if grown {
		size := max(3*(n+extra), minSize)
		s.positions, s.entries = make([]uint64, size), make([]engine.Entry[T], size)
	}
	s.head = (len(s.positions) - n - extra + 3) / 4 // the stream drifts to the back
	s.tail = s.head + n
	copy(s.positions[s.head:], old.positions[old.head:old.tail])
	copy(s.entries[s.head:], old.entries[old.head:old.tail])
	if !grown { // release what the move left behind
		clear(s.entries[old.head:max(old.head, min(old.tail, s.head))])
		clear(s.entries[min(old.tail, max(old.head, s.tail)):old.tail])
	}
}
