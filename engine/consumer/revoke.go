package consumer

import (
	"slices"

	"github.com/reseq/reseq/engine"
)

// Revoke starts no more of the partition's messages. Those that are running may still finish, until Release.
func (s *Scheduler[T]) Revoke(now engine.Time, a *Assignment[T]) {
	if s.tick(now); a.revoked {
		return
	}
	a.revoked = true
	s.reviewRoom(a)
	seen := map[*lane[T]]bool{}
	for it := a.oldest; it != nil; it = it.newer {
		if l := it.lane; l != nil && !seen[l] {
			seen[l] = true
			s.withdraw(l, a)
		}
	}
}

// withdraw takes an assignment's messages out of a lane, but for one that is at work.
func (s *Scheduler[T]) withdraw(l *lane[T], a *Assignment[T]) {
	var atWork queue[T]
	if head := l.queue.head; head != nil && (l.running || head.isWindingUp()) {
		if atWork.push(l.queue.pop()); head.from == a {
			a.draining = append(a.draining, l)
		}
	} else if head != nil && (head.from == a || l.reorders) {
		s.setSlow(l, false)
		l.backingOff = false
	}
	if l.reorders {
		s.reorder.unload(l)
	}
	stays := func(it *item[T]) bool {
		if it.from == a {
			s.leaveLane(it)
		}
		return it.from != a
	}
	l.queue.filter(stays)
	l.unloaded.filter(stays)
	l.parked.filter(func(it *item[T]) bool {
		if it.from == a {
			s.stats.Parked--
		}
		return stays(it)
	})
	if l.queue.prepend(&atWork); l.queue.head == nil && l.unloaded.head == nil {
		l.backingOff = false
	}
	s.settle(l)
}

// Draining reports whether a revoked partition still has messages at work.
func (s *Scheduler[T]) Draining(a *Assignment[T]) bool {
	a.draining = slices.DeleteFunc(a.draining, func(l *lane[T]) bool { return l.queue.head == nil || l.queue.head.from != a })
	return len(a.draining) > 0
}

// Release ends the assignment, and so makes its commit point final. It returns the tasks
// that it abandons: they commit nothing, and the caller should cancel them, and still report them to Done.
func (s *Scheduler[T]) Release(now engine.Time, a *Assignment[T]) (abandoned []*Task[T]) {
	if s.Revoke(now, a); a.released {
		return nil
	}
	s.Draining(a)
	for _, l := range a.draining {
		if !l.running {
			s.popHead(l)
			s.settle(l)
		} else if !l.task.givenUp {
			abandoned = append(abandoned, s.abandon(l))
		}
	}
	for it := a.oldest; it != nil; it = it.newer {
		s.stats.Backlog--
	}
	a.released, a.draining = true, nil
	delete(s.assigned, a.partition)
	return abandoned
}
