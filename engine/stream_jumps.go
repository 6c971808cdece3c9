package engine

import "slices"

const suspectsToConfirm = 3

// jumps is the state of [Config].MaxJump.
type jumps[T any] struct {
	// aside holds the counted suspects that have not reached their deadline.
	// They arrived after all that is stored, as any other arrival clears them.
	aside    []timed[T]
	suspects []uint64 // those counted, also if they have reached their deadline
	highest  uint64   // ever stored; if it is held no more, it is below next

	restarted   bool
	oldNext     uint64
	restartedAt Time
}

func (sh *shared[T]) isNear(a, b uint64) bool { return max(a, b)-min(a, b) <= sh.config.MaxJump }

func (s *stream[T]) isSuspect(sh *shared[T], pos uint64) bool {
	front := s.next
	if x := s.extra; x != nil {
		if x.joining {
			return false
		}
		front = max(front, x.highest)
	}
	return max(s.next-min(pos, s.next), max(pos, front)-front) > sh.config.MaxJump
}

func (s *stream[T]) setAside(sh *shared[T], pos uint64, value *T) (dropped Reason) {
	x := s.extras(sh)
	switch {
	case x.restarted && isWithin(sh.config.MaxWait, x.restartedAt, sh.now) && sh.isNear(pos, x.oldNext):
		return sh.drop(pos, value, Stray) // a straggler of the old numbering
	case slices.Contains(x.suspects, pos):
		return sh.drop(pos, value, Duplicate)
	case len(x.suspects) > 0 && !sh.isNear(pos, x.suspects[0]):
		s.clearSuspects(sh)
	}
	x.aside, x.suspects = append(x.aside, timed[T]{Pos: pos, Value: *value, At: sh.now}), append(x.suspects, pos)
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
