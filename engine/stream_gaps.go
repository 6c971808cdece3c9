package engine

import "github.com/reseq/reseq/internal/ring"

// gapList finds the gaps between what it is shown in rising order.
type gapList[T any] struct {
	gaps     []Gap
	from     int // the gaps before it are the caller's
	expected uint64
	started  bool
	now      Time
	// addEntry is made once, because a function that is given to a Buffer goes to the heap.
	addEntry func(uint64, Entry[T]) bool
}

// appendGaps lists what is missing below the highest position that is held or announced.
func (s *stream[T]) appendGaps(sh *shared[T], gaps []Gap, now Time) []Gap {
	l := &sh.gaps
	l.gaps, l.from, l.now = gaps, len(gaps), now
	l.expected, l.started = s.expects()
	switch {
	case s.stored() == 0:
	case sh.onRing:
		s.view().Runs(sh.listRun)
	default:
		if l.addEntry == nil {
			l.addEntry = sh.listEntry
		}
		s.extra.buffer.All()(l.addEntry)
	}
	for i := len(l.gaps) - 2; i >= l.from; i-- { // a message shows every gap below it
		l.gaps[i].Age = max(l.gaps[i].Age, l.gaps[i+1].Age)
	}
	l.addEnds(s.pendingEnds())
	gaps, l.gaps = l.gaps, nil
	return gaps
}

func (sh *shared[T]) listRun(run ring.Run[T]) bool {
	if sh.handler.Count == nil {
		sh.gaps.add(span{run.First, run.First + uint64(len(run.Slots)-1)}, ring.Unstamp[Time](run.Oldest))
		return true
	}
	for i := range run.Slots {
		sh.listEntry(run.First+uint64(i), Entry[T]{Value: run.Slots[i].Value, Arrived: ring.Unstamp[Time](run.Slots[i].Stamp)})
	}
	return true
}

func (sh *shared[T]) listEntry(pos uint64, entry Entry[T]) bool {
	sh.gaps.add(span{pos, sh.lastOf(pos, &entry.Value)}, entry.Arrived)
	return true
}

func (l *gapList[T]) add(held span, arrived Time) {
	if held.first > l.expected && l.started {
		l.gaps = append(l.gaps, Gap{First: l.expected, Count: held.first - l.expected})
	}
	l.expected, l.started = max(l.expected, held.last+1), true
	if len(l.gaps) > l.from {
		below := &l.gaps[len(l.gaps)-1]
		below.Age = max(below.Age, l.now.Sub(arrived))
	}
}

// addEnds adds the gap after all that is held, and makes each gap as old as the first heartbeat that covered its start.
func (l *gapList[T]) addEnds(ends []announced) {
	if len(ends) == 0 {
		return
	}
	if end := ends[len(ends)-1].End; end > l.expected {
		l.gaps = append(l.gaps, Gap{First: l.expected, Count: end - l.expected})
	}
	for i := l.from; i < len(l.gaps) && len(ends) > 0; {
		if gap := &l.gaps[i]; gap.First < ends[0].End {
			gap.Age = max(gap.Age, l.now.Sub(ends[0].At))
			i++
		} else {
			ends = ends[1:]
		}
	}
}
