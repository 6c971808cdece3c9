// Package ringbuf is the engine's default buffer: a ring indexed by position modulo its size.
//
// The ring grows and shrinks with what it holds. Positions too far ahead to be
// worth growing for wait in a sorted list of short blocks.
package ringbuf

import (
	"iter"

	"github.com/reseq/reseq/internal/ring"
)

const (
	// TakeRun returns at most so many entries at a time, and so many claims can be open.
	longestRun, maxClaims = 64, 64
	// The ring reviews its size after so many runs.
	reviewInterval = 1 << 14
)

// Ring implements engine.Buffer, which documents its methods. An engine that
// is given one works on its slots directly. One goroutine may use it at a time.
type Ring[T any] struct {
	handle[T]
	parts ring.Parts[T] // its floor is the latest that was named, or ring.None
	runs  int           // since the last review
	// Nothing is held below cleared, so Lowest need not scan there again. An engine that works on the slots does not keep it.
	cleared uint64

	all    iter.Seq2[uint64, Entry[T]] // made once, so that All allocates nothing
	run    []Entry[T]
	claims []claim[T] // entries from Claim; each moves to its reserved slot at the next call of another method
}

type handle[T any] = ring.Handle[T]

type claim[T any] struct {
	pos   uint64
	entry Entry[T]
}

// New returns an empty ring.
func New[T any]() *Ring[T] {
	r := &Ring[T]{parts: ring.Parts[T]{Ring: new(ring.Ring[T]), Overflow: new(ring.Overflow[T]), Floor: new(uint64(ring.None))}}
	r.handle = ring.NewHandle(&r.parts)
	r.parts.Ring.Open(nil)
	r.parts.Overflow.Clear()
	return r
}

func (r *Ring[T]) store() ring.Store[T] {
	if len(r.claims) > 0 {
		r.storeClaims()
	}
	return ring.Store[T]{Ring: r.parts.Ring, Overflow: r.parts.Overflow, Floor: *r.parts.Floor}
}

func (r *Ring[T]) storeAt(floor uint64) ring.Store[T] {
	s := r.store()
	s.Floor, *r.parts.Floor = floor, floor
	return s
}

// Insert stores entry at pos, unless pos is held already.
func (r *Ring[T]) Insert(floor, pos uint64, entry Entry[T]) bool {
	r.cleared = min(r.cleared, pos)
	slots, overflow, stamp := r.parts.Ring, r.parts.Overflow, ring.Stamp(entry.Arrived)
	if slot := slots.Slot(pos); slot.Stamp == 0 && pos-floor <= uint64(slots.Mask) && pos < overflow.Lowest && stamp != 0 && len(r.claims) == 0 {
		slot.Value, slot.Stamp, *r.parts.Floor = entry.Value, stamp, floor
		slots.Len++
		overflow.NotePeak(slots.Len)
		return true
	}
	slot := r.storeAt(floor).Insert(pos, stamp)
	if slot != nil {
		slot.Value = entry.Value
	}
	return slot != nil
}

// Claim inserts pos, and returns its entry for the caller to fill before it calls another method. If it returns
// nil, it has stored nothing, and the caller must use Insert. Prefer Insert, which is faster and handles every
// case.
func (r *Ring[T]) Claim(pos uint64) *Entry[T] {
	s := ring.Store[T]{Ring: r.parts.Ring, Overflow: r.parts.Overflow, Floor: *r.parts.Floor}
	if pos < s.Floor || pos == ring.None || len(r.claims) == maxClaims || s.Insert(pos, 1) == nil {
		return nil
	}
	if r.claims == nil {
		r.claims = make([]claim[T], 0, maxClaims) // so that no entry moves
	}
	r.claims = append(r.claims, claim[T]{pos: pos})
	return &r.claims[len(r.claims)-1].entry
}

func (r *Ring[T]) storeClaims() {
	claims := r.claims
	r.claims = claims[:0]
	for _, c := range claims {
		r.Remove(c.pos)
		r.Insert(*r.parts.Floor, c.pos, c.entry)
	}
	clear(claims)
}

// InsertBatch implements engine.BatchBuffer.
func (r *Ring[T]) InsertBatch(floor uint64, arrived Time, batch []Message[T], refused []int) (_ []int, highest uint64) {
	s, stamp := r.storeAt(floor), ring.Stamp(arrived)
	r.cleared = 0
	for i := range batch {
		m := &batch[i]
		slot := s.Slot(m.Pos)
		switch {
		case m.Pos < floor || m.Pos == ring.None:
			slot = nil
		case m.Pos-floor <= uint64(s.Mask) && m.Pos < s.Overflow.Lowest && slot.Stamp == 0 && stamp != 0:
			slot.Stamp = stamp
			s.Len++
		default:
			slot = s.Insert(m.Pos, stamp)
		}
		if slot == nil {
			refused = append(refused, i)
			continue
		}
		slot.Value, highest = m.Value, max(highest, m.Pos)
	}
	s.Overflow.NotePeak(s.Len)
	return refused, highest
}

// TakeRun removes the run that starts at pos, or its first part.
func (r *Ring[T]) TakeRun(pos uint64) (run []Entry[T], more bool) {
	r.runs++
	if r.runs == reviewInterval || len(r.claims) > 0 || r.run == nil {
		r.prepareRun(pos)
	}
	slots, n := r.parts.Ring, 0
	*r.parts.Floor, run = pos, r.run
	for ; n < len(run); n++ {
		slot := slots.Slot(pos + uint64(n))
		if slot.Stamp == 0 && (pos+uint64(n) != r.parts.Overflow.Lowest || !r.fetch(pos+uint64(n))) {
			break
		}
		run[n].Value, run[n].Arrived = slot.Value, ring.Unstamp[Time](slot.Stamp)
		*slot = ring.Slot[T]{}
	}
	slots.Len -= int32(n)
	return run[:n], n == len(run)
}

func (r *Ring[T]) prepareRun(floor uint64) {
	r.storeAt(floor)
	if r.runs == reviewInterval {
		r.review()
	}
	if r.run == nil {
		r.run = make([]Entry[T], longestRun)
	}
}

func (r *Ring[T]) fetch(pos uint64) bool {
	return ring.Store[T]{Ring: r.parts.Ring, Overflow: r.parts.Overflow, Floor: pos}.Fetch()
}

func entryOf[T any](slot *ring.Slot[T]) Entry[T] {
	return Entry[T]{slot.Value, ring.Unstamp[Time](slot.Stamp)}
}

// Lowest returns the lowest position held.
func (r *Ring[T]) Lowest() (pos uint64, ok bool) {
	s := r.store()
	if r.parts.Moved {
		r.cleared = 0
	}
	r.cleared = s.Lowest(max(s.Floor, r.cleared), ring.None)
	return r.cleared, s.Len > 0
}

// Remove removes the entry at pos and returns it.
func (r *Ring[T]) Remove(pos uint64) (entry Entry[T], ok bool) {
	if slot, ok := r.store().Remove(pos); ok {
		return entryOf(&slot), true
	}
	return entry, false
}

// All yields what is held, in rising order.
func (r *Ring[T]) All() iter.Seq2[uint64, Entry[T]] {
	if r.all == nil {
		r.all = r.yieldAll
	}
	return r.all
}

func (r *Ring[T]) yieldAll(yield func(uint64, Entry[T]) bool) {
	for pos, slot := range r.store().All() {
		if !yield(pos, entryOf(slot)) {
			return
		}
	}
}

// Reset empties the ring, and releases memory that has gone unused.
func (r *Ring[T]) Reset() {
	r.storeAt(ring.None).Clear()
	r.review()
}

func (r *Ring[T]) review() {
	r.store().Review()
	r.runs = 0
}
