package consumer

import (
	"errors"
	"slices"

	"github.com/reseq/reseq/engine"
)

// Done takes the result of a task's Run.
func (s *Scheduler[T]) Done(now engine.Time, t *Task[T], err error) {
	s.tick(now)
	l := t.lane
	if l == nil {
		panic("consumer: Done was called twice for a task")
	}
	l.task = nil
	l.leaveLine()
	if t.givenUp {
		s.givenUp = slices.DeleteFunc(s.givenUp, func(other *Task[T]) bool { return other == t })
		err = ErrHung
	} else {
		s.freeWorker(t)
	}
	step, key, outdated := t.Step, t.stored, t.outdated
	wasReleased := step == StepDeadLetter && s.config.OnFailure == Divert && err == nil && !key.diverted
	s.freeTasks.put(t)
	switch it := l.queue.head; {
	case step == StepLoad:
		s.load(l, key, outdated, err)
		return
	case it.from.released || it.from.revoked && (err != nil || wasReleased) && !it.isWindingUp():
		s.popHead(l) // it is for the next owner
	case wasReleased:
		s.clearTrouble(l)
		s.unload(l)
	case err == nil:
		s.succeed(l, it)
	case step == StepAck: // if that was lost, the broker delivers again
		s.noteFailure(err)
		s.succeed(l, it)
	default:
		s.fail(l, it, err)
	}
	s.settle(l)
}

func (s *Scheduler[T]) freeWorker(t *Task[T]) {
	s.stats.Running--
	if t.retry {
		s.retrying--
		s.freshUntil = s.now.Add(s.now.Sub(t.started))
	}
	if t.slow {
		s.slowRunning--
	}
}

func (s *Scheduler[T]) succeed(l *lane[T], it *item[T]) {
	switch it.step {
	case StepHandle:
		s.stats.Handled++
	case StepDeadLetter:
		s.stats.DeadLettered++
		s.logLetter(it)
	}
	wasSlow, isDiverted := l.trouble.slow, it.cause != nil && s.config.OnFailure == Divert
	it.failures = 0
	s.clearTrouble(l)
	if wasSlow {
		s.reprieve()
	}
	switch {
	case !it.isWindingUp() && l.reorders && !it.unplaced && !isDiverted:
		it.step = StepSave
		if it.gap > 0 {
			l.progress = l.progress.skipping(it.gap)
		} else {
			l.progress.Next = it.Pos + 1
		}
	case it.step != StepAck && s.handler.Ack != nil && it.gap == 0:
		it.step = StepAck
	default:
		mayHaveMovedOn := it.cause == nil
		s.finishHead(l)
		if mayHaveMovedOn {
			s.unpark(l)
		} else if isDiverted && !l.diverted {
			s.unload(l)
		}
	}
}

func (s *Scheduler[T]) finishHead(l *lane[T]) {
	it := s.popHead(l)
	if it.gap == 0 {
		s.untrack(it)
	}
	s.freeItems.put(it)
}

func (s *Scheduler[T]) popHead(l *lane[T]) *item[T] {
	s.clearTrouble(l)
	l.backingOff = false
	it := l.queue.pop()
	s.leaveLane(it)
	return it
}

func (s *Scheduler[T]) leaveLane(it *item[T]) {
	it.lane = nil
	if it.timesParked > 0 {
		s.parkingPlaces--
	}
}

func (s *Scheduler[T]) fail(l *lane[T], it *item[T], err error) {
	isEarly := it.step == StepHandle && !l.reorders && errors.Is(err, ErrEarly)
	if isEarly && s.park(l, it, err) {
		return
	}
	s.noteTrouble(l, err)
	if !isEarly && s.postpone(l, it, err) {
		return
	}
	it.failures++
	isPermanent := errors.Is(err, ErrPermanent)
	switch {
	case it.step != StepHandle && isPermanent:
		s.stop(it, err)
		s.retryAfter(l, it, s.backoff(it.failures))
	case it.step != StepHandle || it.failures < s.config.Attempts && !isPermanent && !isEarly:
		s.retryAfter(l, it, s.backoff(it.failures))
	case s.config.OnFailure == SlowLane && !isPermanent && !isEarly:
		s.setSlow(l, true)
		s.retryAfter(l, it, s.config.MaxBackoff)
	default:
		s.giveUp(l, it, err)
	}
}

func (s *Scheduler[T]) noteTrouble(l *lane[T], err error) {
	l.trouble.err = err
	l.trouble.calls++
	s.noteFailure(err)
}

func (s *Scheduler[T]) noteFailure(err error) {
	s.stats.Failures++
	s.stats.LastFailure = err
}

// giveUp applies the policy to a message that will get no further attempt.
func (s *Scheduler[T]) giveUp(l *lane[T], it *item[T], cause error) {
	s.setSlow(l, false)
	it.failures, it.cause = 0, cause
	if s.handler.DeadLetter == nil && s.config.OnFailure != Divert {
		s.stop(it, cause)
	} else {
		it.step = StepDeadLetter
	}
}
