package eventtime

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
)

// Advance fires the deadlines at or before now: those of [Config].MaxWait and of IdleTimeout.
func (s *Sorter[T]) Advance(now engine.Time) {
	s.mustBeIdle()
	s.busy, s.now = true, max(s.now, now)
	if s.now >= s.wake {
		s.expire(s.now)
	}
	s.busy = false
}

// Deadline returns the earliest time at which Advance has work to do.
func (s *Sorter[T]) Deadline() (at engine.Time, ok bool) {
	s.mustBeIdle()
	next := s.nextDue()
	return next.at, next.what != nothing
}

// due is the next thing that time will do.
type due struct {
	at   engine.Time
	what deadline
}

type deadline uint8

// Those of one instant fire in this order, in which each may spare the later ones their work.
const (
	nothing deadline = iota
	sourceIdle
	firstWaited
	messageWaited
	suspectWaited
)

func (d *due) consider(what deadline, since engine.Time, span time.Duration) {
	if at := since.Add(span); d.what == nothing || at < d.at {
		*d = due{at, what}
	}
}

func (s *Sorter[T]) nextDue() (next due) {
	if quietest := s.sources.live.first(); quietest != nil && s.config.IdleTimeout > 0 {
		next.consider(sourceIdle, quietest.lastSeen, s.config.IdleTimeout)
	}
	if s.config.MaxWait == 0 {
		return next
	}
	if first := s.suspects.first; first != nil {
		next.consider(firstWaited, first.Arrived, s.config.MaxWait)
	}
	if !s.queue.isEmpty() {
		next.consider(messageWaited, s.heldSince(), s.config.MaxWait)
	}
	if len(s.suspects.byArrival) > 0 {
		next.consider(suspectWaited, s.suspects.byArrival[0].Value.Arrived, s.config.MaxWait)
	}
	return next
}

// heldSince returns the earliest arrival in a queue that is not empty.
func (s *Sorter[T]) heldSince() engine.Time {
	// What is in the heap has a later message before it in the ring, so it is never listed.
	head := s.queue.slot(s.queue.head)
	return s.waiting.oldest(waiter{head.At, head.Arrived})
}

func (s *Sorter[T]) fire(what deadline) {
	switch what {
	case sourceIdle:
		s.retire(s.sources.live.first())
	case firstWaited:
		s.acceptFirst()
	case messageWaited:
		s.send(never, 1, engine.Timeout)
		return
	case suspectWaited:
		s.dropSuspect(s.suspects.byArrival[0].Value)
	}
	s.settle()
}

// expire fires what is due at or before limit, and moves wake past it.
func (s *Sorter[T]) expire(limit engine.Time) {
	next := s.nextDue()
	for ; next.what != nothing && next.at <= limit; next = s.nextDue() {
		s.fire(next.what)
	}
	const none time.Duration = math.MaxInt64
	s.wake = s.now.Add(min(cmp.Or(s.config.MaxWait, none), cmp.Or(s.config.IdleTimeout, none)))
	if next.what != nothing {
		s.wake = min(s.wake, next.at)
	}
}

// waiter stands for a message in the queue.
type waiter struct{ at, arrived engine.Time }

// waitList has the messages that arrived before all that leave after them, as only those can have
// waited longest. Both their times rise along the list. Those that have left are weeded out lazily.
type waitList struct {
	list []waiter
	head int
}

// add takes a message that leaves after all that are listed. If it was a suspect, it may have arrived before some.
func (l *waitList) add(w waiter, lastSent engine.Time) {
	end := len(l.list)
	for end > l.head && l.list[end-1].arrived > w.arrived {
		end--
	}
	if l.list = l.list[:end]; end == cap(l.list) {
		l.weed(lastSent)
	}
	l.list = append(l.list, w)
}

// weed leaves half of the list's memory free.
func (l *waitList) weed(lastSent engine.Time) {
	gone, _ := slices.BinarySearchFunc(l.list[l.head:], lastSent, func(w waiter, at engine.Time) int { return cmp.Compare(w.at, at) })
	kept := slices.Delete(l.list, 0, l.head+gone)
	l.list, l.head = slices.Grow(kept, max(len(kept), 64)), 0
}

// oldest returns the earliest arrival of those that do not leave before a message that is still held.
func (l *waitList) oldest(held waiter) engine.Time {
	for w := l.list[l.head]; w.at < held.at || w.at == held.at && w.arrived < held.arrived; w = l.list[l.head] {
		l.head++
	}
	return l.list[l.head].arrived
}
