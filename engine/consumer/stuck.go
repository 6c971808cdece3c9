package consumer

import (
	"cmp"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
)

// StuckCause says why a key does not advance.
type StuckCause string

// The causes.
const (
	Failing StuckCause = "failing" // a call has failed, and has not succeeded since
	AtGap   StuckCause = "gap"     // all its messages wait for an earlier position
	Parked  StuckCause = "parked"  // all its messages were found early
	Hung    StuckCause = "hung"    // a call has timed out or outlasted a revoke, and has not returned
)

// StuckKey names the message at which a key is stuck.
type StuckKey struct {
	Key       string
	Partition Partition
	Offset    int64
	Age       time.Duration // since the message was pushed
	Attempts  int           // calls that have failed, with those that asked for [RetryAfter]
	Cause     StuckCause
	// LastError is a [GapError] at a gap. It is nil only for a hung call with no failure before it.
	LastError error
}

func (l *lane[T]) stuckCause() StuckCause {
	switch {
	case l.isHung():
		return Hung
	case l.trouble.err != nil:
		return Failing
	case l.queue.head != nil:
		return ""
	case l.parked.head != nil:
		return Parked
	case l.held > 0:
		return AtGap
	}
	return ""
}

// reviewStuck keeps the list of stuck lanes, so that nothing has to look through all lanes.
func (s *Scheduler[T]) reviewStuck(l *lane[T]) {
	switch isStuck := l.stuckCause() != ""; {
	case isStuck && l.stuckPlace == 0:
		s.stuck = append(s.stuck, l)
		l.stuckPlace = int32(len(s.stuck))
		if it := l.queue.head; it != nil && it == it.from.oldest {
			s.logIfStalled(it.from)
		}
	case !isStuck && l.stuckPlace != 0:
		end := len(s.stuck) - 1
		last := s.stuck[end]
		s.stuck[l.stuckPlace-1], last.stuckPlace = last, l.stuckPlace
		s.stuck[end], s.stuck, l.stuckPlace = nil, s.stuck[:end], 0
	}
}

// Stuck lists the keys that do not advance, the oldest first. Some are only waiting briefly, so judge by Age.
func (s *Scheduler[T]) Stuck(now engine.Time) []StuckKey {
	now = max(now, s.now)
	lowestHeld, keys := s.lowestHeld(), make([]StuckKey, 0, len(s.stuck))
	for _, l := range s.stuck {
		key := StuckKey{Attempts: l.trouble.calls, Cause: l.stuckCause(), LastError: l.trouble.err}
		it := cmp.Or(l.queue.head, l.unloaded.head, l.parked.head, lowestHeld[l])
		switch key.Cause {
		case Hung:
			if it == nil { // a load for messages that were revoked
				it = &item[T]{Message: l.task.Message, arrived: l.task.started}
			}
		case Parked:
			key.Attempts, key.LastError = it.timesParked, it.earlyErr
		case AtGap:
			key.LastError = &GapError{l.awaited, it.Pos - l.awaited}
		}
		key.Key, key.Partition, key.Offset, key.Age = it.Key, it.Partition, it.Offset, now.Sub(it.arrived)
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b StuckKey) int {
		return cmp.Or(cmp.Compare(b.Age, a.Age), a.Partition.compare(b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	return keys
}

func (s *Scheduler[T]) lowestHeld() map[*lane[T]]*item[T] {
	lowest, seen := map[*lane[T]]*item[T]{}, map[*waitClock[T]]bool{}
	for _, a := range s.assigned {
		for it := a.clock.held.head; it != nil && !seen[a.clock]; it = it.next {
			if other := lowest[it.lane]; other == nil || it.Pos < other.Pos {
				lowest[it.lane] = it
			}
		}
		seen[a.clock] = true
	}
	return lowest
}
