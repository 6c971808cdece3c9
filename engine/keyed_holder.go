package engine

import (
	"container/heap"
	"math/bits"

	"github.com/reseq/reseq/ringbuf"
)

// holder is what a key has on loan while it holds messages: a window, or an engine once that will not do.
type holder[K comparable, T any] struct {
	*Engine[T] // nil while the window is in use
	window[T]
	since       Time   // no later than heldSince
	sinceIsPast bool   // the window's oldest message may have left
	serial      uint64 // breaks ties in the order of attachment
	heapIndex   int
	key         K
	turn        holderTurn
}

func (h *holder[K, T]) heldSince() Time {
	switch {
	case h.Engine != nil:
		return h.Engine.heldSince()
	case h.sinceIsPast:
		return h.earliestArrival()
	}
	return h.since
}

func (h *holder[K, T]) count() int {
	if h.Engine == nil {
		return bits.OnesCount64(h.occupied)
	}
	return h.allHeld()
}

// isEmpty spares the usual push a look at the suspects, which are in another cache line.
func (h *holder[K, T]) isEmpty() bool { return h.held == 0 && h.allHeld() == 0 }

// holderOf makes the key the current one, and lends it an engine if it has none.
func (k *Keyed[K, T]) holderOf(r *record[K, T]) *holder[K, T] {
	if k.current = r.key; r.holder == nil || r.holder.Engine == nil {
		k.lendEngine(r)
	}
	return r.holder
}

func (k *Keyed[K, T]) lendEngine(r *record[K, T]) {
	h := r.holder
	if h == nil {
		h = k.attach(r)
	}
	h.Engine = k.loadedEngine(r)
	h.clear()
}

// withHolder runs call on a known key, which has an engine meanwhile.
func (k *Keyed[K, T]) withHolder(key K, call func()) {
	r, _ := k.keys.find(key)
	h := k.holderOf(r)
	h.now, h.wake = k.now, never // only the keyed engine fires deadlines
	if call(); h.isEmpty() {
		k.detach(r)
	}
}

func (k *Keyed[K, T]) newEngine() *Engine[T] {
	// With many keys, each pointer that a push follows is a cache miss. So a ring lies beside its engine.
	both, buffer := new(struct {
		ring   ringbuf.Ring[T]
		engine Engine[T]
	}), k.newBuffer()
	if ring, ok := buffer.(*ringbuf.Ring[T]); ok {
		both.ring, buffer = *ring, &both.ring
	}
	both.engine.listsAlways = true
	both.engine.init(k.config.Config, k.relay, buffer)
	return &both.engine
}

func (k *Keyed[K, T]) attach(r *record[K, T]) *holder[K, T] {
	h := k.spareHolders.get()
	if h == nil {
		h = new(holder[K, T])
	}
	k.attached++
	r.holder, h.key, h.since, h.sinceIsPast, h.serial, h.turn = h, r.key, k.now, false, k.attached, holderTurn{}
	k.holders.add(h)
	return h
}

// loadedEngine returns an engine with the stream of a key that has none.
func (k *Keyed[K, T]) loadedEngine(r *record[K, T]) *Engine[T] {
	e := k.spareEngines.get()
	if e == nil {
		e = k.newEngine()
	}
	e.now, e.config.MaxWait, e.timeout, e.wake = k.now, k.config.MaxWait, k.config.MaxWait, never
	e.startAfresh(r.next, r.joining)
	past := k.keys.annexAt(k.keys.numberOf(r.key))
	e.history.reset(past.horizon)
	if past.gapEnd != 0 {
		e.history.add(gap{first: past.gapFirst, end: past.gapEnd})
	}
	if e.jumps.evidence = (evidence{}); r.hasRemnant {
		e.jumps.evidence = k.remnants[r.key]
	}
	if r.holder != nil {
		r.holder.copyTo(e)
	}
	return e
}

// read shows a key's stream as an engine, and leaves the key as it is.
func (k *Keyed[K, T]) read(r *record[K, T], look func(*Engine[T])) {
	if r.holder != nil && r.holder.Engine != nil {
		look(r.holder.Engine)
		return
	}
	e := k.loadedEngine(r)
	look(e)
	e.buffer.Reset()
	e.held = 0
	k.spareEngines.put(e)
}

// detach takes back a holder that holds nothing.
func (k *Keyed[K, T]) detach(r *record[K, T]) {
	h := r.holder
	if h.Engine != nil {
		k.takeBackEngine(r, h)
	}
	heap.Remove(&k.holders, h.heapIndex)
	var noKey K
	r.holder, h.key = nil, noKey
	k.spareHolders.put(h)
}

func (k *Keyed[K, T]) takeBackEngine(r *record[K, T], h *holder[K, T]) {
	r.next, r.joining = h.next, h.joining
	past := k.keys.annexAt(k.keys.numberOf(r.key))
	past.horizon, past.gapFirst, past.gapEnd = h.history.horizon, 0, 0
	if gaps := len(h.history.gaps); gaps > 0 {
		last := h.history.at(gaps - 1)
		if past.gapFirst, past.gapEnd = last.first, last.end; gaps > 1 {
			past.horizon = h.history.at(gaps - 2).end
		}
	}
	if k.config.MaxJump > 0 {
		k.keepRemnant(r, h.jumps.evidence)
	}
	k.spareEngines.put(h.Engine)
	h.Engine = nil
}
