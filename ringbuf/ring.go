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

const blockSlots = 64

// Ring implements engine.Buffer, which documents its methods.
// One goroutine may use it at a time.
type Ring[T any] struct {
	// len(blocks) is a power of two. An occupied slot holds the one position
	// in the span, [floor, floor+size()), that maps to it.
	blocks []block[T]
	count  int // of occupied slots
	floor  uint64
	// A position below reach is in the span and not in far. Reach lags behind
	// as the floor rises, until an insert runs into it.
	reach uint64

	// far holds what lay beyond the span when it came. No position is in both.
	far   overflow[T]
	usage usage
}

type block[T any] struct {
	occupied uint64 // one bit a slot
	slots    [blockSlots]Entry[T]
}

// New returns an empty ring.
func New[T any]() *Ring[T] {
	return &Ring[T]{blocks: make([]block[T], 1), far: newOverflow[T]()}
}

// Insert stores entry at pos, unless pos is held already.
func (r *Ring[T]) Insert(floor, pos uint64, entry Entry[T]) bool {
	slot := r.Claim(pos)
	if slot == nil {
		slot = r.claimBeyondReach(floor, pos)
	}
	if slot != nil {
		*slot = entry
	}
	return slot != nil
}

// Claim is the usual case of Insert, small enough to be inlined. It returns the
// slot for the caller to fill, or nil if only Insert can tell what to do.
// It is for the engine's Push; other callers need only Insert.
func (r *Ring[T]) Claim(pos uint64) *Entry[T] {
	b := &r.blocks[pos/blockSlots&uint64(len(r.blocks)-1)]
	if pos < r.reach && b.occupied&(1<<(pos%blockSlots)) == 0 {
		b.occupied |= 1 << (pos % blockSlots)
		r.count++
		return &b.slots[pos%blockSlots]
	}
	return nil
}

func (r *Ring[T]) claimBeyondReach(floor, pos uint64) (slot *Entry[T]) {
	r.floor = floor
	switch {
	case pos < r.reach:
		return nil
	case pos-floor >= r.size() && !r.growTo(pos):
		r.usage.misses++
		slot = r.far.claim(pos)
	case pos < r.far.lowest || !r.far.has(pos):
		r.reach = pos + 1
		slot = r.Claim(pos)
	}
	r.reach = floor + min(r.size(), r.far.lowest-floor)
	return slot
}

// InsertBatch implements engine.BatchBuffer.
func (r *Ring[T]) InsertBatch(floor uint64, arrived Time, batch []Message[T], refused []int) (_ []int, highest uint64) {
	r.floor = floor
	r.reach = floor + min(r.size(), r.far.lowest-floor)
	for i := 0; ; i++ {
		var n int
		n, highest = r.fill(arrived, batch[i:], highest)
		r.count += n
		if i += n; i == len(batch) {
			return refused, highest
		}
		if m := &batch[i]; m.Pos >= floor && m.Pos != noPosition && r.Insert(floor, m.Pos, Entry[T]{m.Value, arrived}) {
			highest = max(highest, m.Pos)
		} else {
			refused = append(refused, i)
		}
	}
}

// fill stores the leading messages that lie in [floor, reach) and find their
// slot free, and counts them. It calls nothing, so its loop stays in registers.
//
//go:noinline
func (r *Ring[T]) fill(arrived Time, batch []Message[T], highest uint64) (int, uint64) {
	blocks := r.blocks
	if len(blocks) == 0 { // never, but it spares the loop its bounds check
		return 0, highest
	}
	for n := range batch {
		pos := batch[n].Pos
		b := &blocks[int(pos/blockSlots)&(len(blocks)-1)]
		if pos < r.floor || pos >= r.reach || b.occupied&(1<<(pos%blockSlots)) != 0 {
			return n, highest
		}
		highest = max(highest, pos)
		b.occupied |= 1 << (pos % blockSlots)
		slot := &b.slots[pos%blockSlots]
		slot.Value, slot.Arrived = batch[n].Value, arrived // a literal would copy a large value twice
	}
	return len(batch), highest
}

// TakeRun removes the run that starts at pos, up to the end of its block.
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
	b, start := r.locate(pos)
	ahead := b.occupied >> start
	n := uint64(bits.TrailingZeros64(^ahead))
	b.occupied ^= (ahead &^ (ahead + 1)) << start
	r.count -= int(n)
	return b.slots[start : start+n], start+n == blockSlots || pos+n == r.far.lowest
}

// Lowest returns the lowest position held.
func (r *Ring[T]) Lowest() (pos uint64, ok bool) {
	if r.count == 0 {
		return r.far.lowest, r.far.len > 0
	}
	// The scan stops at what far holds, so it crosses only the gap that is about to be skipped.
	pos, _ = r.nextOccupied(r.floor, r.far.lowest)
	// Long scans bring the review forward, so an oversized ring is soon cut down.
	r.usage.untilReview -= int((pos - r.floor) / blockSlots)
	return pos, true
}

// Remove removes the entry at pos and returns it.
func (r *Ring[T]) Remove(pos uint64) (entry Entry[T], ok bool) {
	b, i := r.locate(pos)
	if pos < r.floor || pos-r.floor >= r.size() || b.occupied&(1<<i) == 0 {
		return r.far.remove(pos)
	}
	b.occupied &^= 1 << i
	r.count--
	entry, b.slots[i] = b.slots[i], entry
	return entry, true
}

// All yields what is held, in rising order.
func (r *Ring[T]) All() iter.Seq2[uint64, Entry[T]] {
	return func(yield func(uint64, Entry[T]) bool) {
		from, left := r.floor, r.count
		yieldSlotsBelow := func(limit uint64) bool {
			for ; left > 0; left-- {
				var slot *Entry[T]
				if from, slot = r.nextOccupied(from, limit); slot == nil {
					break
				}
				if !yield(from, *slot) {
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
		clear(r.blocks)
	}
	r.count, r.reach = 0, 0
	r.far.clear()
	r.review()
}

func (r *Ring[T]) size() uint64 { return uint64(len(r.blocks)) * blockSlots }

func (r *Ring[T]) locate(pos uint64) (b *block[T], slot uint64) {
	return &r.blocks[pos/blockSlots&uint64(len(r.blocks)-1)], pos % blockSlots
}

// nextOccupied returns the first occupied slot in [pos, limit), or limit and nil.
// Some slot from pos on must be occupied.
func (r *Ring[T]) nextOccupied(pos, limit uint64) (uint64, *Entry[T]) {
	for pos < limit {
		b, i := r.locate(pos)
		empty := min(uint64(bits.TrailingZeros64(b.occupied>>i)), blockSlots-i)
		if pos += empty; i+empty < blockSlots && pos < limit {
			return pos, &b.slots[i+empty]
		}
	}
	return limit, nil
}
