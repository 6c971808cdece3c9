package engine

import "container/heap"

// prepare adds the key or changes its epoch, unless the message must be dropped.
func (k *Keyed[K, T]) prepare(r *record[K, T], key K, epoch, pos uint64) (_ *record[K, T], dropped Reason) {
	switch sameKey := key; {
	case key != sameKey: // NaN could never be found again
		return nil, Stray
	case r == nil:
		return k.addKey(key, epoch), 0
	}
	if g := k.graceOf(key, k.now); g.hadEpoch && g.previousEpoch == epoch {
		return nil, Stale
	}
	h := k.holderOf(r)
	h.now = k.now
	h.flush()
	first, join := k.firstOf(key, epoch)
	if join {
		first = pos // the best guess for the event; the stream starts at the lowest that comes
	}
	k.keepGrace(key, grace{hadEpoch: true, previousEpoch: r.epoch, epochChangedAt: k.now})
	r.epoch = epoch
	h.restart(first, join)
	return r, 0
}

func (k *Keyed[K, T]) firstOf(key K, epoch uint64) (first uint64, join bool) {
	if k.handler.First != nil {
		if first, ok := k.handler.First(key, epoch); ok {
			return first, false
		}
	}
	return k.config.First, k.config.Join
}

func (k *Keyed[K, T]) addKey(key K, epoch uint64) *record[K, T] {
	for k.config.MaxKeys > 0 && k.keys.len >= k.config.MaxKeys {
		k.removeQuietest(Evicted)
	}
	first, join := k.firstOf(key, epoch)
	r := k.newRecord(key, k.now)
	r.epoch, r.next, r.joining, k.keys.annexAt(uint32(k.keys.len-1)).horizon = epoch, first, join, first
	return r
}

func (k *Keyed[K, T]) newRecord(key K, lastSeen Time) *record[K, T] {
	if k.keys.len == mostKeys {
		panic("engine: more than 2^31-1 keys; set KeyedConfig.MaxKeys or IdleTimeout")
	}
	r := k.keys.add(key)
	if r.lastSeen = lastSeen; k.tracksRecency() {
		k.recency.add(uint32(k.keys.len - 1))
	}
	return r
}

// Remove forgets a key, if it is known, and drops what it holds as [Evicted].
// It takes no time, and fires no deadline.
func (k *Keyed[K, T]) Remove(key K) {
	k.enter(k.now)
	if r, _ := k.keys.find(key); r != nil {
		k.remove(k.keys.numberOf(key), Manual)
	}
	k.busy = false
}

func (k *Keyed[K, T]) removeQuietest(reason Reason) { k.remove(k.recency.quietest(), reason) }

func (k *Keyed[K, T]) tracksRecency() bool { return k.config.IdleTimeout > 0 || k.config.MaxKeys > 0 }

func (k *Keyed[K, T]) remove(number uint32, reason Reason) {
	r := k.keys.at(number)
	key := r.key
	if h := r.holder; h != nil {
		k.withHolder(key, func() { h.dropAll(Evicted) })
	}
	removed := Removed{Next: r.next, Started: !r.joining, Epoch: r.epoch, Reason: reason}
	k.dropLeftovers(r)
	if k.tracksRecency() {
		heap.Remove(&k.recency, int(r.recencyIndex))
	}
	if k.keys.remove(number); k.tracksRecency() && int(number) < k.keys.len {
		k.recency.renumber(number)
	}
	switch reason {
	case Evicted:
		k.totals.keysEvicted++
	case Expired:
		k.totals.keysExpired++
	}
	if k.handler.Remove != nil {
		k.handler.Remove(key, removed)
	}
}

func (e *Engine[T]) dropAll(reason Reason) {
	for e.held > 0 {
		pos, _ := e.buffer.Lowest()
		entry, ok := e.buffer.Remove(pos)
		if !ok {
			panic(brokenBuffer)
		}
		e.dropHeld(pos, entry.Value, reason)
	}
	for len(e.jumps.aside) > 0 {
		e.dropOldestSuspect(reason)
	}
}
