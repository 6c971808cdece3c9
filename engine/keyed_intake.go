package engine

import (
	"slices"
	"sync/atomic"
)

// keyedIntake is the core of a [ConcurrentKeyed]. Only Run's goroutine uses it.
type keyedIntake[K comparable, T any] struct {
	*Keyed[K, T]
	stats *published[KeyedStats]
	halt  atomic.Bool

	turn     uint64
	markedAt Time
	fresh    int // messages taken since the mark
	overfull []K // keys that may be over their own limits

	// A new epoch waits here for one more look at the queue, where messages of
	// the old one may still be. The first ripe ones have had that look.
	newEpochs []KeyedMessage[K, T]
	ripe      int

	rest []KeyedMessage[K, T] // of the last take, what is not yet counted
}

// holderTurn is what one key was given since the mark of some turn.
type holderTurn struct {
	turn        uint64
	fresh       int
	bytesStored uint64 // before that
	listed      bool   // in overfull
}

func (in *keyedIntake[K, T]) mark(now Time) {
	in.turn++
	in.markedAt, in.fresh, in.ripe = now, 0, len(in.newEpochs)
}

func (in *keyedIntake[K, T]) take(now Time, messages []KeyedMessage[K, T]) {
	in.now = max(in.now, now)
	for in.rest = messages; len(in.rest) > 0; {
		if r, _ := in.keys.find(in.rest[0].Key); r != nil && r.epoch != in.rest[0].Epoch {
			in.newEpochs, in.rest = append(in.newEpochs, in.rest[0]), in.rest[1:]
		} else {
			in.arrive(r, &in.rest)
		}
	}
}

// arrive takes the first of some messages. That leaves the list at the moment
// at which it is counted, so that a handler's panic finds it in exactly one place.
func (in *keyedIntake[K, T]) arrive(r *record[K, T], from *[]KeyedMessage[K, T]) {
	m, dropped := &(*from)[0], Reason(0)
	if r == nil || r.epoch != m.Epoch {
		r, dropped = in.prepare(r, m.Key, m.Epoch, m.Pos)
	}
	if *from = (*from)[1:]; dropped != 0 {
		in.Keyed.reject(m.Key, m.Pos, m.Value, dropped)
		return
	}
	if r.lastSeen = in.now; r.passes(m.Pos) {
		in.passThrough(r, m.Value)
		return
	}
	h := in.admit(r)
	if h.turn.turn != in.turn {
		h.turn = holderTurn{in.turn, 0, h.bytesStored, h.turn.listed}
	}
	in.fresh++
	h.turn.fresh++
	h.now = in.now
	switch h.arrive(m.Pos, m.Value); {
	case h.held == 0:
		in.detach(r)
	case h.exceeds(h.held, h.bytes) && !h.turn.listed:
		h.turn.listed, in.overfull = true, append(in.overfull, m.Key)
	}
}

func (in *keyedIntake[K, T]) overdue() bool { return in.nextLoss() != nil }

func (in *keyedIntake[K, T]) giveUp() { in.nextLoss()() }

func (in *keyedIntake[K, T]) nextLoss() func() {
	if in.ripe > 0 {
		return in.changeEpochs
	}
	if at, h, ok := in.nextDue(); ok && at <= in.markedAt {
		return func() { in.fire(h) }
	}
	if h := in.overfullHolder(); h != nil {
		return func() { in.withHolder(h.key, func() { h.giveUpGap(Full, strayPos) }) }
	}
	if in.totals.held-in.fresh > in.config.MaxHeld {
		return in.relieveCrowding
	}
	return nil
}

// overfullHolder returns a key that is over its limits even without what it got since the mark.
func (in *keyedIntake[K, T]) overfullHolder() *holder[K, T] {
	for i := len(in.overfull) - 1; i >= 0; i-- {
		r, _ := in.keys.find(in.overfull[i])
		if r == nil || r.holder == nil || !r.holder.exceeds(r.holder.held, r.holder.bytes) {
			if r != nil && r.holder != nil {
				r.holder.turn.listed = false
			}
			last := len(in.overfull) - 1
			in.overfull[i] = in.overfull[last]
			in.overfull = slices.Delete(in.overfull, last, last+1)
			continue
		}
		h := r.holder
		if h.turn.turn != in.turn || h.exceeds(h.held-h.turn.fresh, h.bytes-int(h.bytesStored-h.turn.bytesStored)) {
			last := len(in.overfull) - 1
			in.overfull[i], in.overfull[last] = in.overfull[last], in.overfull[i] // to be found first next time
			return h
		}
	}
	return nil
}

// changeEpochs takes the ripe messages, and then those of the same epochs that came after the mark.
func (in *keyedIntake[K, T]) changeEpochs() {
	for left := len(in.newEpochs); left > 0; left-- {
		m := in.newEpochs[0]
		if r, _ := in.keys.find(m.Key); in.ripe > 0 || r == nil || r.epoch == m.Epoch {
			in.arrive(r, &in.newEpochs)
		} else {
			in.newEpochs = append(in.newEpochs[1:], m)
		}
		in.ripe = max(in.ripe-1, 0)
	}
	in.newEpochs = slices.Clone(in.newEpochs) // lets go of the values that were taken
}

func (in *keyedIntake[K, T]) sent() uint64 { return in.totals.sent }

func (in *keyedIntake[K, T]) beforeCall() { in.wake = never }

func (in *keyedIntake[K, T]) publish() {
	in.totals.peakHeld = max(in.totals.peakHeld, in.totals.held)
	in.stats.store(in.Stats())
}

func (in *keyedIntake[K, T]) requestHalt() { in.halt.Store(true) }

func (in *keyedIntake[K, T]) abandon() (left []KeyedMessage[K, T]) {
	for _, h := range in.holders {
		for _, m := range h.takeAllHeld() {
			left = append(left, KeyedMessage[K, T]{Key: h.key, Pos: m.Pos, Value: m.Value})
		}
	}
	in.totals.held = 0
	return slices.Concat(left, in.newEpochs, in.rest)
}

func (in *keyedIntake[K, T]) reject(m KeyedMessage[K, T]) {
	in.Keyed.reject(m.Key, m.Pos, m.Value, Aborted)
}
