package engine

import (
	"cmp"
	"math"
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
	unjudged int // the first so many have not been cleared since the mark

	// Lanes have no order, but epochs and evictions depend on it. So a message with
	// a ticket waits until all that was pushed before it has been taken.
	tickets    *atomic.Uint64
	lastTicket uint64 // drawn before the last look at the queue
	waiting    []ticketed[K, T]
	anyRipe    bool // one of them has a ticket up to that
	lastSeen   Time // of any key, under MaxKeys

	rest []ticketed[K, T] // of the last take, what is not yet counted
}

// ticketed is a message with the rank of its push, or zero if no push has needed one yet.
type ticketed[K comparable, T any] struct {
	KeyedMessage[K, T]
	ticket uint64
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
	in.markedAt, in.fresh, in.unjudged = now, 0, len(in.overfull)
	in.anyRipe = len(in.waiting) > 0
}

func (in *keyedIntake[K, T]) beforeLook() {
	in.lastTicket, in.anyRipe = in.tickets.Load(), len(in.waiting) > 0
}

func (in *keyedIntake[K, T]) take(now Time, messages []ticketed[K, T]) {
	in.now = max(in.now, now)
	in.sweepIfDue()
	for in.rest = messages; len(in.rest) > 0; {
		if m := &in.rest[0]; m.ticket == 0 {
			in.arrive(&in.rest)
			in.totals.peakHeld = max(in.totals.peakHeld, in.totals.held)
		} else {
			in.anyRipe = in.anyRipe || m.ticket <= in.lastTicket
			in.waiting, in.rest = append(in.waiting, *m), in.rest[1:]
		}
	}
}

// arrive takes the first of some messages. That leaves the list at the moment
// at which it is counted, so that a handler's panic finds it in exactly one place.
func (in *keyedIntake[K, T]) arrive(from *[]ticketed[K, T]) {
	m, dropped := &(*from)[0], Reason(0)
	r, _ := in.keys.find(m.Key)
	if r == nil || r.epoch != m.Epoch {
		r, dropped = in.prepare(r, m.Key, m.Epoch, m.Pos)
	}
	if *from = (*from)[1:]; dropped != 0 {
		in.Keyed.reject(m.Key, m.Pos, m.Value, dropped)
		return
	}
	if r.lastSeen = in.now; in.config.MaxKeys > 0 { // no ties, or a busy key could count as the quietest
		in.lastSeen = max(in.now, in.lastSeen+1)
		r.lastSeen = in.lastSeen
	}
	if r.passes(m.Pos) {
		in.passThrough(r, m.Value)
		return
	}
	if in.takeInWindow(r, m.Pos, m.Value) {
		in.countFresh(r.holder)
		return
	}
	h := in.admit(r)
	in.countFresh(h)
	h.now = in.now
	switch h.arrive(m.Pos, m.Value); {
	case h.held == 0:
		in.detach(r)
	case h.exceeds(h.held, h.bytes) && !h.turn.listed:
		h.turn.listed, in.overfull = true, append(in.overfull, m.Key)
	}
}

func (in *keyedIntake[K, T]) countFresh(h *holder[K, T]) {
	in.fresh++
	if h == nil {
		return
	}
	if h.turn.turn != in.turn {
		if h.turn = (holderTurn{turn: in.turn, listed: h.turn.listed}); h.Engine != nil {
			h.turn.bytesStored = h.bytesStored
		}
	}
	h.turn.fresh++
}

func (in *keyedIntake[K, T]) overdue() bool {
	_, due := in.due()
	return in.anyRipe || due || in.overfullHolder() != nil || in.totals.held-in.fresh > in.config.MaxHeld
}

func (in *keyedIntake[K, T]) giveUp() {
	if in.anyRipe {
		in.takeRipe()
	} else if h, due := in.due(); due {
		in.fire(h)
	} else if h := in.overfullHolder(); h != nil {
		in.withHolder(h.key, func() { h.giveUpGap(Full, strayPos) })
	} else {
		in.relieveCrowding()
	}
}

func (in *keyedIntake[K, T]) due() (*holder[K, T], bool) {
	at, h, ok := in.nextDue()
	return h, ok && at <= in.markedAt
}

// overfullHolder returns a key that is over its limits even without what it got
// since the mark. One that is not cannot become so before the next mark.
func (in *keyedIntake[K, T]) overfullHolder() *holder[K, T] {
	for ; in.unjudged > 0; in.unjudged-- {
		i, last := in.unjudged-1, len(in.overfull)-1
		if r, _ := in.keys.find(in.overfull[i]); r != nil && r.holder != nil && r.holder.Engine != nil {
			h := r.holder
			if h.turn.listed = h.exceeds(h.held, h.bytes); h.turn.listed {
				if h.turn.turn != in.turn || h.exceeds(h.held-h.turn.fresh, h.bytes-int(h.bytesStored-h.turn.bytesStored)) {
					return h
				}
				continue
			}
		}
		in.overfull[i] = in.overfull[last]
		in.overfull = slices.Delete(in.overfull, last, last+1)
	}
	return nil
}

// takeRipe takes the waiting messages that were pushed before the last look, in the order of their pushes.
func (in *keyedIntake[K, T]) takeRipe() {
	all := in.waiting
	sortByTicket(all)
	for len(in.waiting) > 0 && in.waiting[0].ticket <= in.lastTicket {
		in.arrive(&in.waiting)
		in.totals.peakHeld = max(in.totals.peakHeld, in.totals.held)
	}
	in.waiting, in.anyRipe = slices.Delete(all, 0, len(all)-len(in.waiting)), false
}

// sortByTicket needs tickets that differ. They are mostly consecutive, so
// a message can go straight to its place, and the sort is seldom needed.
func sortByTicket[K comparable, T any](all []ticketed[K, T]) {
	first := uint64(math.MaxUint64)
	for i := range all {
		first = min(first, all[i].ticket)
	}
	for i := range uint64(len(all)) {
		for place := all[i].ticket - first; place != i && place < uint64(len(all)); place = all[i].ticket - first {
			all[i], all[place] = all[place], all[i]
		}
	}
	inPlace := 0
	for inPlace < len(all) && all[inPlace].ticket-first == uint64(inPlace) {
		inPlace++
	}
	slices.SortFunc(all[inPlace:], func(a, b ticketed[K, T]) int { return cmp.Compare(a.ticket, b.ticket) })
}

func (in *keyedIntake[K, T]) sent() uint64 {
	t := &in.totals
	return t.sent + sum(t.dropped) + sum(t.skipped) + t.restarts + t.keysExpired + t.keysEvicted
}

func (in *keyedIntake[K, T]) beforeCall() { in.wake = never }

func (in *keyedIntake[K, T]) publish() {
	in.totals.peakHeld = max(in.totals.peakHeld, in.totals.held)
	in.stats.store(in.Stats())
}

func (in *keyedIntake[K, T]) requestHalt() { in.halt.Store(true) }

func (in *keyedIntake[K, T]) abandon() (left []ticketed[K, T]) {
	for _, h := range in.holders {
		r, _ := in.keys.find(h.key)
		for _, m := range in.holderOf(r).takeAllHeld() {
			left = append(left, ticketed[K, T]{KeyedMessage: KeyedMessage[K, T]{Key: h.key, Pos: m.Pos, Value: m.Value}})
		}
	}
	in.totals.held = 0
	return slices.Concat(left, in.waiting, in.rest)
}

func (in *keyedIntake[K, T]) reject(m ticketed[K, T]) {
	in.Keyed.reject(m.Key, m.Pos, m.Value, Aborted)
}
