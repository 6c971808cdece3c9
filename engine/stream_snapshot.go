package engine

import (
	"github.com/reseq/reseq/engine/internal/adapt"
	"github.com/reseq/reseq/engine/internal/history"
	"github.com/reseq/reseq/engine/internal/snapshot"
)

func (s *stream[T]) save(sh *shared[T], now Time) snapshot.Stream[T] {
	saved := snapshot.Stream[T]{Next: s.next, Horizon: s.summary.Horizon, Held: s.inOrderOfArrival(sh.config.expiresMessages())}
	if x := s.extra; x != nil {
		saved.Joining, saved.Horizon, saved.Gaps, saved.Aside, saved.Suspects = x.joining, x.history.Horizon(), x.history.All(), x.aside, x.suspects
		saved.Restarted, saved.OldNext, saved.RestartedAt = x.restarted && isWithin(sh.config.MaxWait, x.restartedAt, now), x.oldNext, x.restartedAt
		saved.Ends = s.pendingEnds()
		if len(x.suspects) > 0 {
			saved.SuspectWidth = x.firstSuspect.last - x.firstSuspect.first
		}
	} else if s.summary.End != 0 {
		saved.Gaps = []history.Gap{{First: s.summary.First, End: s.summary.End, Since: earliest}}
	}
	if sh.isKeyed && sh.learner == nil {
		for i := range saved.Gaps {
			saved.Gaps[i].Since = now // only the learner needs an age, so a key keeps none
		}
	}
	return saved
}

// resume gives a new stream a saved state that has been checked. It calls no handler but Size and Count.
func (s *stream[T]) resume(sh *shared[T], saved *snapshot.Stream[T]) {
	s.next, s.summary = saved.Next, history.Summary{Horizon: saved.Horizon}
	x := s.ensureExtra(sh)
	s.resetStore()
	s.resetHistory()
	for _, gap := range saved.Gaps {
		x.history.Add(gap)
	}
	x.joining, x.restarted, x.oldNext, x.restartedAt = saved.Joining, saved.Restarted, saved.OldNext, saved.RestartedAt
	x.ends, x.aside, x.suspects = append(x.ends, saved.Ends...), append(x.aside, saved.Aside...), append(x.suspects, saved.Suspects...)
	for _, end := range x.ends {
		sh.heartbeats = max(sh.heartbeats, end.Serial, 1)
	}
	if len(x.suspects) > 0 {
		x.firstSuspect = span{x.suspects[0], x.suspects[0] + saved.SuspectWidth}
	}
	sh.stored += uint64(len(x.aside))
	s.holdAll(sh, saved.Held)
}

// The format has room for one sample of old gaps, so only an Engine's is kept.

func (s *stream[T]) sample() adapt.Sample { return s.extra.sample }

func (s *stream[T]) resumeSample(sample adapt.Sample) { s.extra.sample.Resume(sample) }
