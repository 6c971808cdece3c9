// Package ringbuf is the engine's default buffer: a ring indexed by position
// modulo its size, with a bitmap that finds a whole run in one step.
//
// The ring grows and shrinks with what it holds. Positions too far ahead to be
// worth growing for wait in a search tree, at logarithmic cost.
package ringbuf

import (
	"iter"
	"math/bits"
)

const wordBits = 64

// Ring implements engine.Buffer, which documents its methods.
// One goroutine may use it at a time.
type Ring[T any] struct {
	// len(slots) is a power of two and at least wordBits. An occupied slot
	// holds the one position in [floor, floor+len(slots)) that maps to it.
	slots    []Entry[T]
	occupied []uint64 // one bit a slot
	count    int      // of occupied slots
	floor    uint64

	// far holds what lay beyond the span when it came. No position is in both.
	far   overflow[T]
	usage usage
}

// New returns an empty ring.
func New[T any]() *Ring[T] {
	r := &Ring[T]{far: newOverflow[T]()}
	r.resize(wordBits)
	return r
}

// Insert stores entry at pos, unless pos is held already.
func (r *Ring[T]) Insert(floor, pos uint64, entry Entry[T]) bool {
	r.floor = floor
	size := uint64(len(r.slots))
	if pos-floor >= size || pos >= r.far.lowest {
		return r.insertFar(pos, entry)
	}
	i := pos & (size - 1)
	if !claim(r.occupied, i) {
		return false
	}
	r.slots[i] = entry
	r.count++
	return true
}

// InsertBatch implements engine.BatchBuffer.
func (r *Ring[T]) InsertBatch(floor uint64, arrived Time, batch []Message[T], refused []int) []int {
	r.floor = floor
	for i := 0; ; i++ {
		i += r.insertNear(arrived, batch[i:])
		if i == len(batch) {
			return refused
		}
		if m := &batch[i]; m.Pos < floor || !r.Insert(floor, m.Pos, Entry[T]{m.Value, arrived}) {
			refused = append(refused, i)
		}
	}
}

// insertNear stores the leading messages that need only a free slot, and
// counts them. It makes no call, so its loop stays in registers.
func (r *Ring[T]) insertNear(arrived Time, batch []Message[T]) int {
	slots, occupied, floor := r.slots, r.occupied, r.floor
	size := uint64(len(slots))
	reach := min(size, r.far.lowest-floor)
	n := 0
	for ; n < len(batch); n++ {
		m := &batch[n]
		i := m.Pos & (size - 1)
		if m.Pos-floor >= reach || !claim(occupied, i) {
			break
		}
		slot := &slots[i]
		slot.Value, slot.Arrived = m.Value, arrived
	}
	r.count += n
	return n
}

// insertFar takes a position that is beyond the span or may be in r.far.
func (r *Ring[T]) insertFar(pos uint64, entry Entry[T]) bool {
	if pos-r.floor >= uint64(len(r.slots)) && !r.growTo(pos) {
		r.usage.misses++
		return r.far.insert(pos, entry)
	}
	i := r.index(pos)
	if r.far.has(pos) || !claim(r.occupied, i) {
		return false
	}
	r.slots[i] = entry
	r.count++
	return true
}

// TakeRun removes the run that starts at pos, as far as one bitmap word shows it.
func (r *Ring[T]) TakeRun(pos uint64) (run []Entry[T], more bool) {
	r.floor = pos
	r.usage.peak = max(r.usage.peak, r.count)
	if r.usage.untilReview--; r.usage.untilReview < 0 {
		r.review()
	}
	if pos == r.far.lowest {
		run = r.far.takeLowest()
		return run, run != nil
	}
	i := r.index(pos)
	word, shift := &r.occupied[i/wordBits], i%wordBits
	ahead := *word >> shift
	n := uint64(bits.TrailingZeros64(^ahead))
	*word ^= (ahead &^ (ahead + 1)) << shift
	r.count -= int(n)
	return r.slots[i : i+n], shift+n == wordBits || pos+n == r.far.lowest
}

// Lowest returns the lowest position held.
func (r *Ring[T]) Lowest() (pos uint64, ok bool) {
	if r.count == 0 {
		return r.far.lowest, r.far.len > 0
	}
	pos = r.nextOccupied(r.floor)
	// Long scans bring the review forward, so an oversized ring is soon cut down.
	r.usage.untilReview -= int((pos - r.floor) / wordBits)
	return min(pos, r.far.lowest), true
}

// Remove removes the entry at pos and returns it.
func (r *Ring[T]) Remove(pos uint64) (entry Entry[T], ok bool) {
	i := r.index(pos)
	word, bit := &r.occupied[i/wordBits], uint64(1)<<(i%wordBits)
	if pos < r.floor || pos-r.floor >= uint64(len(r.slots)) || *word&bit == 0 {
		return r.far.remove(pos)
	}
	*word &^= bit
	r.count--
	entry, r.slots[i] = r.slots[i], entry
	return entry, true
}

// All yields what is held, in rising order.
func (r *Ring[T]) All() iter.Seq2[uint64, Entry[T]] {
	return func(yield func(uint64, Entry[T]) bool) {
		from, left := r.floor, r.count
		yieldSlotsBelow := func(limit uint64) bool {
			for ; left > 0; left-- {
				if from = r.nextOccupied(from); from >= limit {
					break
				}
				if !yield(from, r.slots[r.index(from)]) {
					return false
				}
				from++
			}
			return true
		}
		if r.far.root.walk(func(pos uint64, entry Entry[T]) bool {
			return yieldSlotsBelow(pos) && yield(pos, entry)
		}) {
			yieldSlotsBelow(noPosition)
		}
	}
}

// Reset empties the ring, and releases memory that has gone unused.
func (r *Ring[T]) Reset() {
	if r.count > 0 {
		clear(r.slots)
		clear(r.occupied)
		r.count = 0
	}
	r.far.clear()
	r.review()
}

func (r *Ring[T]) index(pos uint64) uint64 { return pos & uint64(len(r.slots)-1) }

// nextOccupied returns the first position from pos on whose slot is occupied.
// There must be one.
func (r *Ring[T]) nextOccupied(pos uint64) uint64 {
	for {
		i := r.index(pos)
		if ahead := r.occupied[i/wordBits] >> (i % wordBits); ahead != 0 {
			return pos + uint64(bits.TrailingZeros64(ahead))
		}
		pos += wordBits - i%wordBits
	}
}

// claim sets bit i, and reports whether it was clear.
func claim(bitmap []uint64, i uint64) bool {
	word, bit := &bitmap[i/wordBits], uint64(1)<<(i%wordBits)
	old := *word
	*word = old | bit
	return old&bit == 0
}
