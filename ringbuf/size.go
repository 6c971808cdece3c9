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
	r.blocks, r.count, r.reach = make([]block[T], size/blockSlots), 0, 0
	r.usage.untilReview = max(reviewInterval, int(size))
	from := old.floor
	for range old.count {
		pos, entry := old.nextOccupied(from, noPosition)
		if from = pos + 1; pos-r.floor >= size {
			*r.far.claim(pos) = *entry
			continue
		}
		b, i := r.locate(pos)
		b.occupied |= 1 << i
		b.slots[i] = *entry
		r.count++
	}
}
