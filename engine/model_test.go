package engine_test

import (
	"cmp"
	"math"
	"slices"

	"github.com/reseq/reseq/engine"
)

// model is the rules written as plainly as possible, with no care for speed.
type model struct {
	recorder
	config engine.Config
	next   uint64
	now    engine.Time
	held   []heldMessage // in order of arrival
	skips  []event       // all of them
	stats  engine.Stats
}

type heldMessage struct {
	pos     uint64
	value   int
	arrived engine.Time
}

func newModel(config engine.Config) *model {
	config.Capacity = cmp.Or(config.Capacity, 4096)
	return &model{config: config, next: config.First, now: math.MinInt64}
}

func (m *model) Push(now engine.Time, pos uint64, value int) engine.Reason {
	m.begin(now)
	defer m.end()
	return m.arrive(pos, value)
}

func (m *model) PushBatch(now engine.Time, batch []engine.Message[int]) {
	m.begin(now)
	defer m.end()
	byPos := func(a, b engine.Message[int]) int { return cmp.Compare(a.Pos, b.Pos) }
	for _, message := range slices.SortedStableFunc(slices.Values(batch), byPos) {
		m.arrive(message.Pos, message.Value)
	}
}

func (m *model) Advance(now engine.Time) {
	m.now = max(m.now, now)
	m.fire(func(deadline engine.Time) bool { return deadline <= m.now })
}

func (m *model) Flush(now engine.Time) {
	m.begin(now)
	for len(m.held) > 0 {
		m.giveUpGap(engine.Flushed)
	}
}

func (m *model) SkipTo(now engine.Time, pos uint64) {
	m.begin(now)
	for len(m.held) > 0 && m.lowest() <= pos {
		m.giveUpGap(engine.Manual)
	}
	if m.next < pos {
		m.skipTo(pos, engine.Manual)
	}
}

func (m *model) Deadline() (engine.Time, bool) {
	if m.config.MaxWait == 0 || len(m.held) == 0 {
		return 0, false
	}
	return m.held[0].arrived.Add(m.config.MaxWait), true
}

func (m *model) Stats() engine.Stats {
	m.stats.Held = len(m.held)
	return m.stats
}

func (m *model) begin(now engine.Time) {
	m.now = max(m.now, now)
	m.fire(func(deadline engine.Time) bool { return deadline < m.now })
}

func (m *model) end() { m.stats.PeakHeld = max(m.stats.PeakHeld, len(m.held)) }

func (m *model) fire(due func(deadline engine.Time) bool) {
	for at, ok := m.Deadline(); ok && due(at); at, ok = m.Deadline() {
		if m.config.Strict {
			m.drop(m.held[0].pos, m.held[0].value, engine.Expired)
			m.held = m.held[1:]
		} else {
			m.giveUpGap(engine.Timeout)
		}
	}
}

func (m *model) arrive(pos uint64, value int) engine.Reason {
	m.stats.Pushed++
	switch {
	case pos == math.MaxUint64:
		return m.drop(pos, value, engine.Stray)
	case pos < m.next && m.isLate(pos):
		return m.drop(pos, value, engine.Late)
	case pos < m.next || m.indexOf(pos) >= 0:
		return m.drop(pos, value, engine.Duplicate)
	case pos == m.next:
		m.send(heldMessage{pos, value, m.now}, engine.Passthru)
		m.sendRun()
	case m.config.Strict && len(m.held) == m.config.Capacity:
		return m.drop(pos, value, engine.Full)
	default:
		m.held = append(m.held, heldMessage{pos, value, m.now})
		for len(m.held) > m.config.Capacity {
			m.giveUpGap(engine.Full)
		}
	}
	return 0
}

func (m *model) isLate(pos uint64) bool {
	for i, skip := range m.skips {
		forgotten := i < len(m.skips)-1024
		if pos < skip.pos+skip.count && (forgotten || pos >= skip.pos) {
			return true
		}
	}
	return pos < m.config.First
}

func (m *model) indexOf(pos uint64) int {
	return slices.IndexFunc(m.held, func(h heldMessage) bool { return h.pos == pos })
}

func (m *model) lowest() uint64 {
	return slices.MinFunc(m.held, func(a, b heldMessage) int { return cmp.Compare(a.pos, b.pos) }).pos
}

func (m *model) giveUpGap(reason engine.Reason) {
	m.skipTo(m.lowest(), reason)
	m.sendRun()
}

func (m *model) sendRun() {
	for i := m.indexOf(m.next); i >= 0; i = m.indexOf(m.next) {
		m.send(m.held[i], engine.Buffered)
		m.held = slices.Delete(m.held, i, i+1)
	}
}

func (m *model) skipTo(pos uint64, reason engine.Reason) {
	skip := event{kind: "skip", pos: m.next, count: pos - m.next, reason: reason}
	m.events, m.skips, m.next = append(m.events, skip), append(m.skips, skip), pos
	m.stats.Skipped += skip.count
	*map[engine.Reason]*uint64{
		engine.Full:    &m.stats.SkippedFull,
		engine.Timeout: &m.stats.SkippedTimeout,
		engine.Flushed: &m.stats.SkippedFlush,
		engine.Manual:  &m.stats.SkippedManual,
	}[reason] += skip.count
}

func (m *model) send(h heldMessage, reason engine.Reason) {
	waited := m.now.Sub(h.arrived)
	m.events = append(m.events, event{kind: "send", pos: h.pos, value: h.value, waited: waited, reason: reason})
	m.next++
	m.stats.Sent++
	if reason == engine.Passthru {
		m.stats.SentPassthru++
	} else {
		m.stats.SentBuffered++
	}
	m.stats.TotalWaitSeconds += waited.Seconds()
	m.stats.LongestWait = max(m.stats.LongestWait, waited)
}

func (m *model) drop(pos uint64, value int, reason engine.Reason) engine.Reason {
	m.events = append(m.events, event{kind: "drop", pos: pos, value: value, reason: reason})
	m.stats.Dropped++
	*map[engine.Reason]*uint64{
		engine.Late:      &m.stats.DroppedLate,
		engine.Duplicate: &m.stats.DroppedDuplicate,
		engine.Stray:     &m.stats.DroppedStray,
		engine.Full:      &m.stats.DroppedFull,
		engine.Expired:   &m.stats.DroppedExpired,
	}[reason]++
	return reason
}
