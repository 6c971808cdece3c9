package consumer

import "time"

// park sets the head of the lane aside, unless it has waited too long or too many do.
func (s *Scheduler[T]) park(l *lane[T], it *item[T]) bool {
	if !it.wasParked {
		if s.parkingPlaces >= s.config.MaxParked {
			return false
		}
		s.parkingPlaces++
		it.wasParked, it.parkedAt = true, s.patientNow
	}
	if s.patience(it) <= 0 {
		return false
	}
	s.setSlow(l, false)
	s.setWaiting(it, true)
	s.stats.Parked++
	l.parked.push(l.queue.pop())
	return true
}

func (s *Scheduler[T]) patience(it *item[T]) time.Duration {
	return s.config.ParkFor - s.patientNow.Sub(it.parkedAt)
}

// unpark offers the parked messages again, before those that came later.
func (s *Scheduler[T]) unpark(l *lane[T]) {
	for it := l.parked.head; it != nil; it = it.next {
		s.setWaiting(it, false)
		s.stats.Parked--
	}
	l.queue.prepend(&l.parked)
}

// awaitParked sets the time of the oldest one's last chance: another process may have done what it needs.
func (s *Scheduler[T]) awaitParked(l *lane[T]) {
	wait := s.patience(l.parked.head)
	if !s.admitsAll() { // its patience does not run out meanwhile, so do not ask too often
		wait = max(wait, s.config.MaxBackoff)
	}
	l.enter(&s.timers, int64(s.now.Add(wait)))
}
