package engine

import (
	"cmp"
	"slices"

	"github.com/reseq/reseq/engine/internal/arrivals"
	"github.com/reseq/reseq/internal/ring"
)

// A held message's deadline is its arrival plus the timeout, so the earliest is that of the message that has
// waited longest. On the ring's fast path, a push does not keep track of that message: the slots are scanned when
// a deadline may be due. Otherwise each arrival is added to a list as it comes.

// deadline returns the earliest deadline. It is only for the stream of an Engine.
func (s *stream[T]) deadline(sh *shared[T]) (at Time, ok bool) {
	switch {
	case sh.held() == 0 && sh.heartbeats == 0 || sh.timeout == 0:
		return 0, false
	case sh.heartbeats == 0:
	case s.endIsFirst(sh):
		return after(s.extra.ends[0].At, sh.timeout), true
	case sh.held() == 0:
		return 0, false
	}
	// If at most one message has been stored since the list was complete, add it now. So a caller that asks after
	// each push causes no scans.
	list := &s.extra.arrivals
	if list.IsFull() {
		list.Compact(s.next)
	}
	if sh.stored-list.Seen <= 1 {
		list.Seen = sh.stored
		// With many held, a new message is seldom the highest, so this branch is predictable and saves most calls
		// of Add.
		if s.stored() < 128 || list.IsAboveAll(sh.latest.Pos) {
			list.Add(sh.latest.Pos, sh.latest.At)
		}
	}
	if oldest, ok := list.Oldest(s.next); ok {
		return after(oldest.At, sh.timeout), true
	}
	return after(s.heldSince(sh), sh.timeout), true
}

// expire fires the deadlines at or before limit. It returns a lower bound on the other deadlines, including those
// of messages that come later.
func (s *stream[T]) expire(sh *shared[T], limit Time) (wake Time) {
	for ; sh.heartbeats > 0 && s.endHasDeadline(sh); s.fire(sh) {
		if wake, _ = s.deadline(sh); wake > limit {
			return wake
		}
	}
	if sh.timeout == 0 {
		sh.sleep = longestSleep
		return never
	}
	sh.sleep = min(Time(sh.timeout), longestSleep)
	for s.held() > 0 {
		oldest, listed := s.extra.arrivals.Oldest(s.next)
		if !listed {
			// Finding only the oldest arrival is cheaper than building the list, but the result is not kept. So do
			// that only if the deadline is over a quarter of the timeout away, which bounds how often a message is
			// scanned.
			if since, ok := s.oldestInSlots(); ok && after(since, sh.timeout) > after(limit, sh.timeout/4) {
				return after(since, sh.timeout)
			}
			oldest.At = s.heldSince(sh)
		}
		if wake = after(oldest.At, sh.timeout); wake > limit {
			return wake
		}
		s.giveUpOldest(sh, Timeout)
	}
	return after(sh.now, sh.timeout)
}

// fire acts once on the earliest deadline, which has just been found.
func (s *stream[T]) fire(sh *shared[T]) {
	if s.endIsFirst(sh) {
		s.giveUpGap(sh, Timeout, s.extra.ends[0].End)
	} else {
		s.giveUpOldest(sh, Timeout)
	}
}

// giveUpOldest acts once on the message that heldSince has just found.
func (s *stream[T]) giveUpOldest(sh *shared[T], reason Reason) {
	switch {
	case s.stored() == 0:
		s.dropOldestSuspect(sh, Stray)
	case sh.config.Strict:
		pos := s.extra.arrivals.TakeOldest()
		value := s.remove(sh, pos).Value
		s.extra.bytes -= sh.sizeOf(&value)
		sh.dropHeld(pos, value, Expired)
	default:
		s.giveUpGap(sh, reason, strayPos)
	}
}

func (s *stream[T]) list(sh *shared[T], pos uint64, arrived Time) {
	list := &s.ensureExtra(sh).arrivals
	if list.IsFull() {
		list.Compact(s.next)
	}
	if sh.config.expiresMessages() {
		list.ListNext()
	}
	list.Add(pos, arrived)
}

// oldestInSlots finds the earliest arrival by one pass over the slots. It returns false unless all stored messages are in
// them.
func (s *stream[T]) oldestInSlots() (since Time, ok bool) {
	if s.ring.Len == 0 || !s.ring.HasSlots() || s.lowestInOverflow() != strayPos {
		return 0, false
	}
	return ring.Unstamp[Time](s.ring.Oldest(s.next)), true
}

// heldSince returns the earliest arrival of what is held, or else now.
func (s *stream[T]) heldSince(sh *shared[T]) Time {
	if s.extra == nil && s.ring.Len > 0 && s.ring.IsSmall() { // too few to be worth a list
		return ring.Unstamp[Time](s.ring.Oldest(s.next))
	}
	x := s.ensureExtra(sh)
	if oldest, ok := x.arrivals.Oldest(s.next); ok {
		return oldest.At
	}
	switch {
	case sh.onRing && s.ring.Len > 0:
		arrivals.Scan(&x.arrivals, s.store(sh))
		x.arrivals.Seen = sh.stored
		return x.arrivals.Listed()[0].At
	case len(x.aside) > 0:
		return x.aside[0].At
	}
	return sh.now
}

// inOrderOfArrival copies what is stored. Messages that arrived at one instant are in rising order, unless
// allAreListed says that the list of arrivals has their true order.
func (s *stream[T]) inOrderOfArrival(allAreListed bool) []timed[T] {
	var rank map[uint64]int
	if allAreListed && s.stored() > 0 {
		rank = map[uint64]int{}
		for i, listed := range s.extra.arrivals.Listed() {
			rank[listed.Pos] = i
		}
	}
	return slices.SortedStableFunc(s.all(), func(a, b timed[T]) int { return cmp.Or(cmp.Compare(a.At, b.At), rank[a.Pos]-rank[b.Pos]) })
}

// listAgain rebuilds the list of arrivals, after a change in whether each message has a deadline of its own.
func (s *stream[T]) listAgain(sh *shared[T]) {
	s.ensureExtra(sh).arrivals.Reset()
	if sh.listsArrivals {
		for _, m := range s.inOrderOfArrival(false) {
			s.list(sh, m.Pos, m.At)
		}
	}
}
