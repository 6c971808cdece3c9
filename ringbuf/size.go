package ringbuf

import "math/bits"

const (
	// The ring grows to at most this many slots for each message held.
	slotsPerMessage = 16
	// It shrinks only when it is this many times larger than that, so that a
	// steady load never resizes it.
	shrinkSlack = 4
	// A ring of this many slots is too small to be worth shrinking.
	keptSlots = 1024
	// The least work between two reviews of the size.
	reviewInterval = 1 << 14
)

// usage is what the ring has needed since it last reviewed its size.
type usage struct {
	peak        int // most slots occupied
	misses      int // inserts beyond the span
	untilReview int // in runs taken and blocks scanned
}

// growTo widens the span to reach pos, if enough is held to justify the memory.
func (r *Ring[T]) growTo(pos uint64) bool {
	// Only recent misses count, so the inserts that ask for a resize also pay for it.
	budget := slotsPerMessage * uint64(r.count+min(r.usage.misses, r.far.len)+1)
	distance := pos - r.floor
	if distance >= budget {
		return false
	}
	size := uint64(1) << bits.Len64(distance)
	if size > budget {
		return false
	}
	r.resize(size)
	return true
}

// review gives back the memory that has not been needed since the last review.
func (r *Ring[T]) review() {
	needed := uint64(max(slotsPerMessage*max(r.usage.peak, r.count), keptSlots/shrinkSlack))
	if r.size() > shrinkSlack*needed {
		r.resize(1 << bits.Len64(needed-1))
	}
	r.far.trim(keptSlots + r.usage.misses)
	r.usage = usage{untilReview: max(reviewInterval, int(r.size()))}
}

func (r *Ring[T]) resize(size uint64) {
	old := *r
	r.blocks, r.reach = make([]block[T], size/blockSlots), 0
	r.usage.untilReview = max(reviewInterval, int(size))
	// Slots keep their place within a block, so they move a block at a time.
	for distance := uint64(0); distance < old.size(); {
		pos := old.floor + distance
		from, start := old.locate(pos)
		n := min(blockSlots-start, old.size()-distance)
		if distance < size {
			n = min(n, size-distance)
		}
		occupied := from.occupied & ((1<<n - 1) << start)
		if to, _ := r.locate(pos); distance < size && occupied != 0 {
			to.occupied |= occupied
			copy(to.slots[start:], from.slots[start:start+n])
			occupied = 0
		}
		for ; occupied != 0; occupied &= occupied - 1 {
			i := uint64(bits.TrailingZeros64(occupied))
			*r.far.claim(pos - start + i) = from.slots[i]
			r.count--
		}
		distance += n
	}
}
