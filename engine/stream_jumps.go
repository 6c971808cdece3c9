package engine

import (
	"cmp"
	"slices"
)

const suspectsToConfirm = 3

// jumps is the state of [Config].MaxJump and MaxBack. A suspect is a message that is further away than they allow.
type jumps[T any] struct {
	// aside holds the counted suspects that have not reached their deadline.
	// They arrived after all that is stored, as any other arrival clears them.
	aside        []timed[T]
	suspects     []uint64 // those counted, also if they have reached their deadline
	firstSuspect span
	highest      uint64 // the highest position ever stored; if it is no longer held, it is below next

	restarted   bool
	oldNext     uint64
	restartedAt Time
}

// distance is between the nearest ends, and zero for spans that overlap.
func (a span) distance(b span) uint64 {
	from, to := min(a.last, b.last), max(a.first, b.first)
	return max(from, to) - from
}

// jumpLimit is the setting for a span that is behind next, or ahead of it.
func (c *Config) jumpLimit(at span, next uint64) uint64 {
	if at.last < next {
		return cmp.Or(c.MaxBack, c.MaxJump)
	}
	return c.MaxJump
}

func (s *stream[T]) isSuspect(sh *shared[T], at span) bool {
	window := span{s.next, s.next}
	if x := s.extra; x != nil {
		if x.joining {
			return false
		}
		window.last = max(s.next, x.highest)
	}
	limit := sh.config.jumpLimit(at, s.next)
	return limit > 0 && at.distance(window) > limit
}

// isStraggler reports whether a suspect belongs to the numbering before a recent restart.
func (s *stream[T]) isStraggler(sh *shared[T], at span) bool {
	x := s.extra
	return x.restarted && isWithin(sh.config.MaxWait, x.restartedAt, sh.now) &&
		at.distance(span{x.oldNext, x.oldNext}) <= sh.config.jumpLimit(at, x.oldNext)
}

func (s *stream[T]) setAside(sh *shared[T], at span, value *T) (dropped Reason) {
	x := s.ensureExtra(sh)
	switch {
	case s.isStraggler(sh, at):
		return sh.drop(at.first, value, Stray)
	case slices.Contains(x.suspects, at.first):
		return s.keepLongerSuspect(sh, at, value)
	case len(x.suspects) == 0 || at.distance(x.firstSuspect) > sh.config.jumpLimit(at, s.next):
		s.clearSuspects(sh)
		x.firstSuspect = at
	}
	x.aside, x.suspects = append(x.aside, timed[T]{Pos: at.first, Value: *value, At: sh.now}), append(x.suspects, at.first)
	sh.stored++
	if len(x.suspects) == suspectsToConfirm {
		s.confirmSuspects(sh)
	}
	return 0
}

func (s *stream[T]) confirmSuspects(sh *shared[T]) {
	x := s.extra
	lowest := x.aside[0].Pos
	for _, suspect := range x.aside {
		lowest = min(lowest, suspect.Pos)
	}
	x.suspects = x.suspects[:0]
	if lowest < s.next {
		s.giveUpAllGaps(sh)
		s.restart(sh, lowest, false)
	}
	sh.stored -= uint64(len(x.aside))
	s.holdAll(sh, x.aside)
	x.aside = slices.Delete(x.aside, 0, len(x.aside))
	s.sendHeld(sh)
}

func (s *stream[T]) clearSuspects(sh *shared[T]) {
	if x := s.extra; x != nil && len(x.suspects) > 0 {
		for x.suspects = x.suspects[:0]; len(x.aside) > 0; {
			s.dropOldestSuspect(sh, Stray)
		}
	}
}

func (s *stream[T]) dropOldestSuspect(sh *shared[T], reason Reason) {
	oldest := s.extra.aside[0]
	s.extra.aside = slices.Delete(s.extra.aside, 0, 1)
	sh.dropHeld(oldest.Pos, oldest.Value, reason)
}
