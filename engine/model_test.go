package engine_test

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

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

	joining  bool
	aside    []heldMessage
	counted  []uint64
	restarts []heldMessage // the old next, and when
}

type heldMessage struct {
	pos     uint64
	value   int
	arrived engine.Time
}

func newModel(config engine.Config) *model {
	config.Capacity = cmp.Or(config.Capacity, 4096)
	return &model{config: config, next: config.First, now: math.MinInt64, joining: config.Join}
}

func (m *model) Push(now engine.Time, pos uint64, value int) engine.Reason {
	m.begin(now)
	defer m.end()
	return m.arrive(pos, value)
}

func (m *model) PushBatch(now engine.Time, batch []engine.Message[int]) {
	m.begin(now)
	defer m.end()
	if m.config.MaxJump == 0 {
		batch = slices.SortedStableFunc(slices.Values(batch), func(a, b engine.Message[int]) int { return cmp.Compare(a.Pos, b.Pos) })
	}
	for _, message := range batch {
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
		m.giveUpGap(engine.Flush)
	}
	m.clearSuspects()
}

func (m *model) SkipTo(now engine.Time, pos uint64) {
	m.begin(now)
	m.clearSuspects()
	if m.joining && (len(m.held) == 0 || pos < m.lowest()) {
		m.startAt(pos)
	}
	for len(m.held) > 0 && m.lowest() <= pos {
		m.giveUpGap(engine.Manual)
	}
	if m.next < pos {
		m.skipTo(pos, engine.Manual)
	}
}

func (m *model) Reset(now engine.Time, first uint64) {
	m.Flush(now)
	if !m.joining {
		m.restarts = append(m.restarts, heldMessage{pos: m.next, arrived: m.now})
	}
	m.startAt(first)
	m.events = append(m.events, event{kind: "restart", pos: first})
	m.stats.Restarts++
}

func (m *model) SetMaxWait(now engine.Time, maxWait time.Duration) error {
	m.begin(now)
	m.restarts = slices.DeleteFunc(m.restarts, func(r heldMessage) bool { return m.config.MaxWait == 0 || m.now.Sub(r.arrived) > m.config.MaxWait })
	if m.config.MaxWait == 0 { // the order within an instant was not kept
		slices.SortFunc(m.held, func(a, b heldMessage) int {
			return cmp.Or(cmp.Compare(a.arrived, b.arrived), cmp.Compare(a.pos, b.pos))
		})
	}
	m.config.MaxWait = maxWait
	return nil
}

func (m *model) Deadline() (engine.Time, bool) {
	all := slices.Concat(m.held, m.aside)
	if m.config.MaxWait == 0 || len(all) == 0 {
		return 0, false
	}
	return slices.MinFunc(all, func(a, b heldMessage) int { return cmp.Compare(a.arrived, b.arrived) }).arrived.Add(m.config.MaxWait), true
}

func (m *model) Gaps(now engine.Time) iter.Seq[engine.Gap] {
	var gaps []engine.Gap
	sorted := slices.SortedFunc(slices.Values(m.held), func(a, b heldMessage) int { return cmp.Compare(a.pos, b.pos) })
	for i, h := range sorted {
		gap := engine.Gap{First: m.next}
		if i > 0 {
			gap.First = sorted[i-1].pos + 1
		}
		for _, later := range sorted[i:] {
			gap.Age = max(gap.Age, max(now, m.now).Sub(later.arrived))
		}
		if gap.Count = h.pos - gap.First; gap.Count > 0 && (i > 0 || !m.joining) {
			gaps = append(gaps, gap)
		}
	}
	return slices.Values(gaps)
}

func (m *model) Stats() engine.Stats {
	m.stats.Held, m.stats.Timeout = len(m.held)+len(m.aside), m.config.MaxWait
	return m.stats
}

func (m *model) startAt(first uint64) {
	m.next, m.config.First, m.skips, m.joining = first, first, nil, false
}

func (m *model) exceeds(held []heldMessage) bool {
	bytes := 0
	for _, h := range held {
		bytes += sizeOf(h.value)
	}
	return len(held) > m.config.Capacity || m.config.MaxBytes > 0 && bytes > m.config.MaxBytes
}

func (m *model) makeRoom() {
	for m.exceeds(m.held) {
		m.giveUpGap(engine.Full)
	}
}

func (m *model) near(a, b uint64) bool { return max(a, b)-min(a, b) <= m.config.MaxJump }

func (m *model) isSuspect(pos uint64) bool {
	if m.config.MaxJump == 0 || m.joining || m.near(pos, m.next) {
		return false
	}
	return pos < m.next || !slices.ContainsFunc(m.held, func(h heldMessage) bool { return pos < h.pos || m.near(pos, h.pos) })
}

func (m *model) suspect(pos uint64, value int) engine.Reason {
	if n := len(m.restarts); n > 0 && m.config.MaxWait > 0 && m.now.Sub(m.restarts[n-1].arrived) <= m.config.MaxWait && m.near(pos, m.restarts[n-1].pos) {
		return m.drop(pos, value, engine.Stray)
	}
	if slices.Contains(m.counted, pos) {
		return m.drop(pos, value, engine.Duplicate)
	}
	if len(m.counted) > 0 && !m.near(pos, m.counted[0]) {
		m.clearSuspects()
	}
	m.counted, m.aside = append(m.counted, pos), append(m.aside, heldMessage{pos, value, m.now})
	if len(m.counted) == 3 {
		confirmed := m.aside
		m.counted, m.aside = nil, nil
		if pos < m.next {
			m.Reset(m.now, slices.MinFunc(confirmed, func(a, b heldMessage) int { return cmp.Compare(a.pos, b.pos) }).pos)
		}
		m.held = append(m.held, confirmed...)
		m.sendRun()
		m.makeRoom()
	}
	return 0
}

func (m *model) clearSuspects() {
	for _, h := range m.aside {
		m.drop(h.pos, h.value, engine.Stray)
	}
	m.counted, m.aside = nil, nil
}

func (m *model) begin(now engine.Time) {
	m.now = max(m.now, now)
	m.fire(func(deadline engine.Time) bool { return deadline < m.now })
}

func (m *model) end() { m.stats.PeakHeld = max(m.stats.PeakHeld, len(m.held)+len(m.aside)) }

func (m *model) fire(due func(deadline engine.Time) bool) {
	for at, ok := m.Deadline(); ok && due(at); at, ok = m.Deadline() {
		switch {
		case len(m.held) == 0 || !due(m.held[0].arrived.Add(m.config.MaxWait)):
			m.drop(m.aside[0].pos, m.aside[0].value, engine.Stray)
			m.aside = m.aside[1:]
		case m.config.Strict:
			m.drop(m.held[0].pos, m.held[0].value, engine.Expired)
			m.held = m.held[1:]
		default:
			m.giveUpGap(engine.Timeout)
		}
	}
}

func (m *model) arrive(pos uint64, value int) engine.Reason {
	m.stats.Pushed++
	if pos == math.MaxUint64 {
		return m.drop(pos, value, engine.Stray)
	}
	if m.isSuspect(pos) {
		return m.suspect(pos, value)
	}
	switch m.clearSuspects(); {
	case pos < m.next && m.isLate(pos):
		return m.drop(pos, value, engine.Late)
	case pos < m.next || m.indexOf(pos) >= 0:
		return m.drop(pos, value, engine.Duplicate)
	case pos == m.next && !m.joining:
		m.send(heldMessage{pos, value, m.now}, engine.Passthru)
		m.sendRun()
	case m.config.Strict && m.exceeds(slices.Concat(m.held, []heldMessage{{value: value}})):
		return m.drop(pos, value, engine.Full)
	default:
		m.held = append(m.held, heldMessage{pos, value, m.now})
		m.makeRoom()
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
	if m.joining {
		m.startAt(m.lowest())
	} else {
		m.skipTo(m.lowest(), reason)
	}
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
		engine.Flush:   &m.stats.SkippedFlush,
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
