package engine

import (
	"errors"
	"math"
	"slices"
	"time"
)

// savedStream is one stream as a snapshot has it, whatever its buffer.
type savedStream[T any] struct {
	next    uint64
	joining bool
	horizon uint64
	gaps    []gap
	held    []timed[T] // in order of arrival
	aside   []timed[T]
	evidence
}

func (e *Engine[T]) save(now Time) savedStream[T] {
	s := savedStream[T]{
		next: e.next, joining: e.joining, horizon: e.history.horizon,
		held: e.heldInOrderOfArrival(e.config.expiresMessages()), aside: e.jumps.aside, evidence: e.jumps.evidence,
	}
	s.forgetOldRestart(now, e.config.MaxWait)
	for i := range e.history.gaps {
		s.gaps = append(s.gaps, e.history.at(i))
	}
	return s
}

// resume gives an empty engine a stream that was checked. It calls no handler but Size.
func (e *Engine[T]) resume(s *savedStream[T]) {
	e.startAfresh(s.next, s.joining)
	e.history.reset(s.horizon)
	for _, skipped := range s.gaps {
		e.history.add(skipped)
	}
	for _, m := range s.held {
		e.buffer.Insert(e.next, m.pos, Entry[T]{Value: m.value, Arrived: m.at})
		e.noteHeld(m.pos, m.value, m.at)
	}
	e.jumps.aside, e.jumps.evidence, e.wake = s.aside, s.evidence, earliest
}

func (s *savedStream[T]) code(c *coder, values Codec[T]) {
	message := func(m *timed[T]) {
		c.number(&m.pos)
		c.instant(&m.at)
		encoded(c, &m.value, values)
	}
	c.number(&s.next)
	c.flag(&s.joining)
	c.number(&s.horizon)
	list(c, &s.gaps, c.gap)
	list(c, &s.held, message)
	list(c, &s.aside, message)
	bounded(c, &s.count, len(s.suspects))
	for i := range s.count {
		c.number(&s.suspects[i])
	}
	if c.flag(&s.restarted); s.restarted {
		c.number(&s.oldNext)
		c.instant(&s.restartedAt)
	}
}

func (c *coder) gap(g *gap) {
	c.number(&g.first)
	c.number(&g.end)
	c.instant(&g.since)
}

// check holds a stream that was read to the engine's invariants. A checksum
// shows damage, but not that the writer was an engine.
func (s *savedStream[T]) check(c *coder) {
	end := s.horizon
	for _, g := range s.gaps {
		c.require(end <= g.first && g.first < g.end, "skipped ranges overlap")
		end = g.end
	}
	c.require(end <= s.next && len(s.gaps) <= rememberedGaps, "skipped ranges do not fit the stream")
	c.require(!s.joining || s.next == 0 && s.count == 0, "a stream is joining and has started")

	var positions []uint64
	arrived := earliest
	for _, m := range slices.Concat(s.held, s.aside) {
		c.require(m.at >= arrived && m.pos != strayPos, "messages are not in order of arrival")
		positions, arrived = append(positions, m.pos), m.at
	}
	slices.Sort(positions)
	c.require(len(slices.Compact(positions)) == len(s.held)+len(s.aside), "a position is held twice")
	front := s.next
	for _, m := range s.held {
		c.require(m.pos > s.next || s.joining, "a held position is not ahead")
		front = max(front, m.pos+1)
	}
	for _, m := range s.aside {
		c.require(slices.Contains(s.suspects[:s.count], m.pos) && (m.pos < s.next || m.pos > front), "a message is set aside for no reason")
	}
}

// fitTo refuses a sound stream whose messages would have no place under config.
func (s *savedStream[T]) fitTo(config Config) error {
	switch {
	case len(s.aside) > 0 && config.MaxJump == 0:
		return errors.New("engine: the snapshot has messages set aside, so it needs Config.MaxJump")
	case s.joining && config.Strict:
		return errors.New("engine: the snapshot has a stream that is joining, which Config.Strict excludes")
	case config.MaxJump == 0:
		s.count = 0
	}
	return nil
}

// savedTotals carry the statistics over.
type savedTotals struct {
	sent, buffered uint64
	peakHeld       int
	counters       counters
}

func (t *savedTotals) code(c *coder) {
	c.number(&t.sent)
	c.number(&t.buffered)
	for _, reason := range [...]Reason{Late, Duplicate, Stray, Full, Expired, Aborted, Evicted, Stale} {
		c.number(&t.counters.dropped[reason])
	}
	for _, reason := range [...]Reason{Full, Timeout, Flush, Manual} {
		c.number(&t.counters.skipped[reason])
	}
	c.number(&t.counters.restarts)
	bounded(c, &t.peakHeld, math.MaxInt)
	waits := &t.counters.waits
	c.duration(&waits.longest)
	c.duration(&waits.total)
	spilled := math.Float64bits(waits.spilled)
	c.number(&spilled)
	waits.spilled = math.Float64frombits(spilled)
	c.require(t.buffered <= t.sent && waits.spilled >= 0 && waits.spilled <= math.MaxFloat64, "its totals are impossible")
}

// savedLearner is empty without AdaptLate.
type savedLearner struct {
	partSize, seen int
	latenesses     []time.Duration
	forgotten      forgottenGaps
}

func (l *learner) save() (s savedLearner) {
	if l != nil {
		s.partSize, s.seen, s.forgotten = l.partSize, l.seen, l.forgotten
		for i := range l.parts {
			s.latenesses = append(s.latenesses, l.parts[i][:]...)
		}
	}
	return s
}

// resume learns anew if the snapshot was taken with another share.
func (l *learner) resume(s savedLearner) {
	if l != nil && s.partSize == l.partSize && len(s.latenesses) == len(l.parts)*lateInWindow {
		for i := range l.parts {
			copy(l.parts[i][:], s.latenesses[i*lateInWindow:])
		}
		l.seen, l.forgotten = s.seen, s.forgotten
		l.update()
	}
}

func (s *savedLearner) code(c *coder) {
	bounded(c, &s.partSize, math.MaxInt32)
	bounded(c, &s.seen, math.MaxInt32)
	if list(c, &s.latenesses, c.duration); s.partSize == 0 {
		return
	}
	bounded(c, &s.forgotten.halvings, mostHalvings)
	list(c, &s.forgotten.sample, func(g *sampledGap) {
		c.gap(&g.gap)
		bounded(c, &g.halvings, mostHalvings)
	})
}
