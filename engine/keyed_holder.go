package engine

import (
	"container/heap"

	"github.com/reseq/reseq/ringbuf"
)

// This many engines are kept for reuse.
const spareHolders = 256

// holder is an engine on loan to one key.
type holder[K comparable, T any] struct {
	// With many keys, each pointer that a push follows is a cache miss. So a ring lies beside its engine.
	ownRing ringbuf.Ring[T]
	Engine[T]
	key       K
	since     Time   // no later than heldSince
	serial    uint64 // breaks ties in the order of attachment
	heapIndex int
	turn      holderTurn
}

// isEmpty spares the usual push a look at the suspects, which are in another cache line.
func (h *holder[K, T]) isEmpty() bool { return h.held == 0 && h.allHeld() == 0 }

// remnant is what few keys need, and only for a while, so it is not in the record.
type remnant struct {
	evidence
	hadEpoch       bool
	previousEpoch  uint64
	epochChangedAt Time
}

// holderOf makes the key the current one, and lends it an engine if it has none.
func (k *Keyed[K, T]) holderOf(r *record[K, T]) *holder[K, T] {
	if k.current = r.key; r.holder == nil {
		k.attach(r)
	}
	return r.holder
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

func (k *Keyed[K, T]) newHolder() *holder[K, T] {
	h := new(holder[K, T])
	h.listsAlways = true
	buffer := k.newBuffer()
	if ring, ok := buffer.(*ringbuf.Ring[T]); ok {
		h.ownRing, buffer = *ring, &h.ownRing
	}
	h.init(k.config.Config, k.relay, buffer)
	return h
}

func (k *Keyed[K, T]) attach(r *record[K, T]) {
	var h *holder[K, T]
	if last := len(k.spare) - 1; last >= 0 {
		h, k.spare[last], k.spare = k.spare[last], nil, k.spare[:last]
	} else if h, _ = k.surplus.Get().(*holder[K, T]); h == nil {
		h = k.newHolder()
	}
	k.load(h, r)
	k.attached++
	r.holder, h.key, h.now, h.since, h.serial, h.turn = h, r.key, k.now, k.now, k.attached, holderTurn{}
	k.holders.add(h)
}

// load gives an empty engine the stream of an idle key.
func (k *Keyed[K, T]) load(h *holder[K, T], r *record[K, T]) {
	h.config.MaxWait, h.timeout, h.wake = k.config.MaxWait, k.config.MaxWait, never
	h.startAfresh(r.next, r.joining)
	h.history.reset(r.horizon)
	if r.gapEnd != 0 {
		h.history.add(gap{first: r.gapFirst, end: r.gapEnd})
	}
	if h.jumps.evidence = (evidence{}); r.hasRemnant {
		h.jumps.evidence = k.remnants[r.key].evidence
	}
}

// detach takes back an engine that holds nothing.
func (k *Keyed[K, T]) detach(r *record[K, T]) {
	h := r.holder
	r.holder, r.next, r.joining = nil, h.next, h.joining
	r.horizon, r.gapFirst, r.gapEnd = h.history.horizon, 0, 0
	if gaps := len(h.history.gaps); gaps > 0 {
		last := h.history.at(gaps - 1)
		if r.gapFirst, r.gapEnd = last.first, last.end; gaps > 1 {
			r.horizon = h.history.at(gaps - 2).end
		}
	}
	if r.hasRemnant || k.config.MaxJump > 0 {
		k.keepRemnant(r, h)
	}

	heap.Remove(&k.holders, h.heapIndex)
	var noKey K
	if h.key = noKey; len(k.spare) < spareHolders {
		k.spare = append(k.spare, h)
	} else {
		k.surplus.Put(h)
	}
}

func (k *Keyed[K, T]) keepRemnant(r *record[K, T], h *holder[K, T]) {
	kept := k.remnants[r.key]
	kept.evidence, h.now = h.jumps.evidence, k.now
	if r.hasRemnant = kept.count > 0 || h.expectsStragglers() || k.isInGrace(kept); r.hasRemnant {
		k.remnants[r.key] = kept
	} else {
		delete(k.remnants, r.key)
	}
}
