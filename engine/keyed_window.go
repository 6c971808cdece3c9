package engine

import (
	"cmp"
	"math/bits"
	"slices"
)

const windowSlots = 64

// window holds what is just ahead of one key's next position, in place of an engine.
//
// With many keys, a push spends its time on cache misses, and a window has fewer.
// It knows only how to hold a message and to send a run. For all else (a repeat,
// a limit, a deadline) its messages move to an engine.
type window[T any] struct {
	occupied uint64     // one bit a slot, which is a position modulo windowSlots
	slots    []Entry[T] // no pointer to an array, whose nil check would be one more miss
}

// takeInWindow sends or holds a message, if that needs no engine.
func (k *Keyed[K, T]) takeInWindow(r *record[K, T], pos uint64, value T) bool {
	h := r.holder
	if !k.hasWindows || pos-r.next >= windowSlots || pos < r.next || pos == strayPos || r.joining || r.hasRemnant || h != nil && h.Engine != nil {
		return false
	}
	if pos == r.next {
		k.passThrough(r, value)
		k.sendFromWindow(r)
		return true
	}
	if h == nil {
		h = k.attach(r)
	}
	if h.occupied&(1<<(pos%windowSlots)) != 0 || bits.OnesCount64(h.occupied) >= k.config.Capacity {
		return false
	}
	if h.slots == nil {
		h.slots = make([]Entry[T], windowSlots)
	}
	h.occupied |= 1 << (pos % windowSlots)
	h.slots[pos%windowSlots] = Entry[T]{Value: value, Arrived: k.now}
	k.totals.held++
	return true
}

// sendFromWindow counts each message before its send, so a handler's panic finds it in one place.
func (k *Keyed[K, T]) sendFromWindow(r *record[K, T]) {
	h := r.holder
	for h.occupied&(1<<(r.next%windowSlots)) != 0 {
		entry := h.take(r.next)
		waited := k.now.Sub(entry.Arrived)
		h.sinceIsPast = h.sinceIsPast || entry.Arrived == h.since
		r.next++
		k.totals.countSent(Buffered, waited)
		k.handler.Send(r.key, Sent[T]{Pos: r.next - 1, Value: entry.Value, Waited: waited, Reason: Buffered})
	}
	if h.occupied == 0 {
		k.detach(r)
	}
}

func (w *window[T]) take(pos uint64) (entry Entry[T]) {
	w.occupied &^= 1 << (pos % windowSlots)
	entry, w.slots[pos%windowSlots] = w.slots[pos%windowSlots], entry
	return entry
}

func (w *window[T]) earliestArrival() Time {
	at := never
	for left := w.occupied; left != 0; left &= left - 1 {
		at = min(at, w.slots[bits.TrailingZeros64(left)].Arrived)
	}
	return at
}

// copyTo gives the messages to an empty engine that stands at the same position.
func (w *window[T]) copyTo(e *Engine[T]) {
	var space [windowSlots]arrival
	held := space[:0]
	for left := bits.RotateLeft64(w.occupied, -int(e.next%windowSlots)); left != 0; left &= left - 1 {
		pos := e.next + uint64(bits.TrailingZeros64(left))
		held = append(held, arrival{pos, w.slots[pos%windowSlots].Arrived})
	}
	slices.SortStableFunc(held, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
	for _, m := range held {
		e.buffer.Insert(e.next, m.pos, w.slots[m.pos%windowSlots])
		e.noteStored(1, m.pos, m.at)
	}
}

func (w *window[T]) clear() {
	for w.occupied != 0 {
		w.take(uint64(bits.TrailingZeros64(w.occupied)))
	}
}
