package engine

import (
	"slices"
	"time"
)

const suspectsToConfirm = 3

// jumps is the state of [Config].MaxJump.
type jumps[T any] struct {
	// aside holds the counted suspects that have not reached their deadline.
	// They arrived after all that is in the buffer, as any other arrival clears them.
	aside   []timed[T]
	highest uint64 // ever put in the buffer; if it is held no more, it is below next
	evidence
}

// evidence outlasts the messages that it came from.
type evidence struct {
	suspects [suspectsToConfirm - 1]uint64
	count    int

	restarted   bool
	oldNext     uint64
	restartedAt Time
}

// forgetOldRestart keeps a longer MaxWait from bringing back a restart whose time is over.
func (v *evidence) forgetOldRestart(now Time, maxWait time.Duration) {
	v.restarted = v.restarted && isWithin(maxWait, v.restartedAt, now)
}

// isWithin reports whether a span of time, if there is one, still lasts.
func isWithin(span time.Duration, since, now Time) bool { return span > 0 && now.Sub(since) <= span }

// timed is a message with its time of arrival.
type timed[T any] struct {
	pos   uint64
	value T
	at    Time
}

func (e *Engine[T]) isNear(a, b uint64) bool { return max(a, b)-min(a, b) <= e.config.MaxJump }

func (e *Engine[T]) isSuspect(pos uint64) bool {
	front := max(e.next, e.jumps.highest)
	return !e.joining && (pos < e.next && !e.isNear(pos, e.next) || pos > front && !e.isNear(pos, front))
}

// expectsStragglers reports whether the old numbering is still known after a restart.
func (e *Engine[T]) expectsStragglers() bool {
	return e.config.MaxJump > 0 && e.jumps.restarted && isWithin(e.config.MaxWait, e.jumps.restartedAt, e.now)
}

func (e *Engine[T]) setAside(pos uint64, value T) (dropped Reason) {
	j := &e.jumps
	switch {
	case e.expectsStragglers() && e.isNear(pos, j.oldNext):
		return e.drop(pos, value, Stray)
	case slices.Contains(j.suspects[:j.count], pos):
		return e.drop(pos, value, Duplicate)
	case j.count > 0 && !e.isNear(pos, j.suspects[0]):
		e.clearSuspects()
	}
	j.aside = append(j.aside, timed[T]{pos, value, e.now})
	if j.count < len(j.suspects) {
		j.suspects[j.count] = pos
		j.count++
	} else {
		e.confirmSuspects()
	}
	return 0
}

func (e *Engine[T]) confirmSuspects() {
	j := &e.jumps
	lowest := j.aside[0].pos
	for _, suspect := range j.aside {
		lowest = min(lowest, suspect.pos)
	}
	if j.count = 0; lowest < e.next {
		e.giveUpAllGaps()
		e.restart(lowest, false)
	}
	for _, suspect := range j.aside {
		e.buffer.Insert(e.next, suspect.pos, Entry[T]{Value: suspect.value, Arrived: suspect.at})
		e.noteHeld(suspect.pos, suspect.value, suspect.at)
	}
	j.aside = slices.Delete(j.aside, 0, len(j.aside))
	e.sendRun()
	e.wake = earliest // they arrived before now
}

func (e *Engine[T]) clearSuspects() {
	for e.jumps.count = 0; len(e.jumps.aside) > 0; {
		e.dropOldestSuspect(Stray)
	}
}

func (e *Engine[T]) dropOldestSuspect(reason Reason) {
	oldest := e.jumps.aside[0]
	e.jumps.aside = slices.Delete(e.jumps.aside, 0, 1)
	e.drop(oldest.pos, oldest.value, reason)
}
