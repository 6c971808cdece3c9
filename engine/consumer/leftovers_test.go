package consumer

// Leftovers counts what a scheduler must not keep once it has no unfinished messages.
func (s *Scheduler[T]) Leftovers() int {
	n := len(s.otherLanes) + len(s.ready) + len(s.slowReady) + len(s.timers) + len(s.givenUp)
	for _, lanes := range s.keyLanes {
		n += len(lanes)
	}
	if s.reorder != nil {
		n += s.reorder.keyed.Stats().Keys + len(s.reorder.repeats) + max(s.reorder.repeatCount, -s.reorder.repeatCount)
	}
	for _, count := range []int{s.slowRunning, s.parkingPlaces, s.fullPartitions} {
		n += max(count, -count)
	}
	return n
}
