package eventtime

import (
	"cmp"
	"math"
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

// due is the earliest deadline, and its kind.
type due struct {
	at   engine.Time
	what deadline
}

type deadline uint8

// Deadlines at the same instant fire in this order, because each may make the later ones unnecessary.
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
		next.consider(messageWaited, s.waiting.oldest(&s.queue), s.config.MaxWait)
	}
	if len(s.suspects.byArrival) > 0 {
		next.consider(suspectWaited, s.suspects.byArrival[0].Value.Arrived, s.config.MaxWait)
	}
	return next
}

func (s *Sorter[T]) fire(what deadline) {
	switch what {
	case sourceIdle:
		s.markIdle(s.sources.live.first())
	case firstWaited:
		s.acceptFirst()
	case messageWaited:
		s.sendEarly(engine.Timeout, &s.totals.Timeout)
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
