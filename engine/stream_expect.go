package engine

import (
	"slices"

	"github.com/reseq/reseq/engine/internal/snapshot"
)

// A heartbeat announces an end: the sender has used every position below it. Until next gets
// there, the end is pending, and has a deadline as a message held at that position would.

type announced = snapshot.End

// expect reports whether the end is new.
func (s *stream[T]) expect(sh *shared[T], end uint64) bool {
	ends := s.pendingEnds()
	last := len(ends) - 1
	switch {
	case end <= s.next || last >= 0 && end <= ends[last].End || s.isJoining() || s.isSuspect(sh, span{end, end}):
		return false
	case last >= 0 && ends[last].At == sh.now:
		ends[last].End = end
		return true
	case len(ends) == snapshot.MaxEnds:
		s.extra.ends = mergeNearest(ends)
	}
	sh.heartbeats++
	x, added := s.ensureExtra(sh), announced{End: end, At: sh.now}
	if sh.isKeyed {
		added.Serial = sh.heartbeats
	}
	x.ends, sh.sleep = append(x.ends, added), 0
	return true
}

// mergeNearest merges one heartbeat into the next, where that makes the least difference to the deadlines. It
// never merges the first, whose deadline could otherwise be put off for ever.
func mergeNearest(ends []announced) []announced {
	nearest := 1
	for i := 2; i < len(ends)-1; i++ {
		if ends[i+1].At.Sub(ends[i-1].At) < ends[nearest+1].At.Sub(ends[nearest-1].At) {
			nearest = i
		}
	}
	return slices.Delete(ends, nearest, nearest+1)
}

func (s *stream[T]) pendingEnds() []announced {
	x := s.extra
	if x == nil {
		return nil
	}
	reached := 0
	for reached < len(x.ends) && x.ends[reached].End <= s.next {
		reached++
	}
	if reached > 0 {
		x.ends = slices.Delete(x.ends, 0, reached)
	}
	return x.ends
}

func (s *stream[T]) firstEnd() (_ announced, ok bool) {
	if ends := s.pendingEnds(); len(ends) > 0 {
		return ends[0], true
	}
	return announced{}, false
}

// announcedSince returns when a heartbeat first covered pos, which is not behind, or else never.
func (s *stream[T]) announcedSince(pos uint64) Time {
	for _, end := range s.pendingEnds() {
		if end.End > pos {
			return end.At
		}
	}
	return never
}

func (s *stream[T]) endHasDeadline(sh *shared[T]) bool {
	return len(s.pendingEnds()) > 0 && sh.timeout > 0 && !sh.config.Strict
}

// endIsFirst reports whether the earliest deadline is that of a heartbeat. Among equal deadlines, stored messages
// go first, which keeps their gap in one piece; then heartbeats; then suspects.
func (s *stream[T]) endIsFirst(sh *shared[T]) bool {
	if !s.endHasDeadline(sh) {
		return false
	}
	announcedAt, heldSince := s.extra.ends[0].At, s.heldSince(sh)
	return announcedAt < heldSince || announcedAt == heldSince && s.stored() == 0
}
