package ring

import "iter"

// Overflow is what few rings need: the tree, and what decides their size. Call Clear before its first use.
type Overflow[T any] struct {
	tree[T]
	usage usage
}

// Clear empties the tree.
func (o *Overflow[T]) Clear() { o.Lowest, o.len, o.first, o.last, o.usage = None, 0, nil, nil, usage{} }

// Store is a ring with its overflow, as of some floor. The pool may be nil.
type Store[T any] struct {
	*Ring[T]
	Far   *Overflow[T]
	Floor uint64
	Pool  *Pool[T]
}

func (s Store[T]) inSlots() int { return int(s.Len) - s.Far.len }

func (s Store[T]) inSpan(pos uint64) bool { return pos >= s.Floor && pos-s.Floor <= uint64(s.Mask) }

// Insert returns the slot for pos, which is not below the floor, for the caller to put the value in.
// It returns nil if pos is held already.
func (s Store[T]) Insert(pos, stamp uint64) (slot *Slot[T]) {
	// Of the tree, only recent misses count. So the inserts that ask for a resize also pay for it.
	inSpan := s.inSpan(pos) || s.Reach(s.Floor, pos, s.inSlots()+min(s.Far.usage.misses, s.Far.len), s.Pool)
	switch {
	case inSpan && s.Slot(pos).Stamp != 0:
		return nil
	case inSpan && stamp != 0 && (pos < s.Far.Lowest || s.Far.find(pos) == nil):
		slot = s.Slot(pos)
	default:
		if slot = s.Far.insert(pos); slot == nil {
			return nil
		}
		s.Far.usage.misses++
	}
	slot.Stamp = stamp
	s.Len++
	s.Far.NotePeak(s.Len)
	return slot
}

// Fetch moves the message at the floor from the tree into its slot, if it is there.
// The caller must then take it out, as its stamp may be zero.
func (s Store[T]) Fetch() bool {
	first := s.Far.first
	if first == nil || first.pos != s.Floor {
		return false
	}
	*s.Slot(first.pos) = first.slot
	s.Far.remove(first)
	return true
}

// Lowest returns the lowest position held, or None. It scans only the gap before that.
func (s Store[T]) Lowest() uint64 {
	if s.inSlots() == 0 {
		return s.Far.Lowest
	}
	pos := s.Floor
	for pos < s.Far.Lowest && s.Slot(pos).Stamp == 0 {
		pos++
	}
	if pos-s.Floor > shortScan {
		s.chargeScan(int(pos - s.Floor))
	}
	return pos
}

// Remove takes out the message at pos, if there is one.
func (s Store[T]) Remove(pos uint64) (removed Slot[T], ok bool) {
	if s.inSpan(pos) && s.Slot(pos).Stamp != 0 {
		removed, *s.Slot(pos) = *s.Slot(pos), removed
	} else if n := s.Far.find(pos); n != nil {
		removed = n.slot
		s.Far.remove(n)
	} else {
		return removed, false
	}
	s.Len--
	return removed, true
}

// All yields what is held, in rising order. For this call, Far may be nil.
func (s Store[T]) All() iter.Seq2[uint64, *Slot[T]] {
	return func(yield func(uint64, *Slot[T]) bool) {
		var far *node[T]
		inSlots := int(s.Len)
		if s.Far != nil {
			far, inSlots = s.Far.first, s.inSlots()
		}
		for pos := s.Floor; inSlots > 0; pos++ {
			if far != nil && far.pos == pos {
				if !yield(pos, &far.slot) {
					return
				}
				far = far.next()
			} else if slot := s.Slot(pos); slot.Stamp != 0 {
				if inSlots--; !yield(pos, slot) {
					return
				}
			}
		}
		for far != nil && yield(far.pos, &far.slot) {
			far = far.next()
		}
	}
}

// Clear empties the ring.
func (s Store[T]) Clear() {
	if s.Len > 0 {
		clear(s.Slots())
		s.Len = 0
		s.Far.Clear()
	}
}
