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

	ranges bool          // countOf gives each message's positions
	ends   []heldMessage // what heartbeats announced, and when

	joining  bool
	aside    []heldMessage
	counted  []heldMessage
	restarts []heldMessage // the old next, and when
}

type heldMessage struct {
	pos     uint64
	value   int
	arrived engine.Time
}

func newModel(config engine.Config, ranges bool) *model {
	config.Capacity = cmp.Or(config.Capacity, 4096)
	return &model{config: config, ranges: ranges, next: config.First, now: math.MinInt64, joining: config.Join}
}

func (m *model) Push(now engine.Time, pos uint64, value int) engine.Reason {
	m.begin(now)
	defer m.end()
	return m.arrive(pos, value)
}

func (m *model) PushBatch(now engine.Time, batch []engine.Message[int]) {
	m.begin(now)
	defer m.end()
	if m.config.MaxJump == 0 && m.config.MaxBack == 0 {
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
	if ends := m.pendingEnds(); len(ends) > 0 {
		m.skipTo(ends[len(ends)-1].pos, engine.Flush)
	}
	m.clearSuspects()
}

func (m *model) SkipTo(now engine.Time, pos uint64) {
	m.begin(now)
	m.clearSuspects()
	if m.joining && (len(m.held) == 0 || pos < m.lowest()) {
		m.startAt(pos)
	}
	m.giveUpBelow(pos, engine.Manual)
}

func (m *model) giveUpBelow(pos uint64, reason engine.Reason) {
	for len(m.held) > 0 && m.lowest() <= pos {
		m.giveUpGap(reason)
	}
	if m.next < pos {
		m.skipTo(pos, reason)
	}
}

func (m *model) Expect(now engine.Time, end uint64) {
	m.begin(now)
	ends := m.pendingEnds()
	if end <= m.next || m.joining || m.isSuspect(end, end) || slices.ContainsFunc(ends, func(e heldMessage) bool { return e.pos >= end }) {
		return
	}
	ends = slices.DeleteFunc(ends, func(e heldMessage) bool { return e.arrived == m.now })
	if len(ends) == 64 {
		var spans []time.Duration // of the ends around each but the first and the last
		for i := range ends[2:] {
			spans = append(spans, ends[i+2].arrived.Sub(ends[i].arrived))
		}
		merged := 1 + slices.Index(spans, slices.Min(spans))
		ends = slices.Delete(ends, merged, merged+1)
	}
	m.ends = slices.Concat(ends, []heldMessage{{pos: end, arrived: m.now}})
}

func (m *model) pendingEnds() []heldMessage {
	return slices.DeleteFunc(slices.Clone(m.ends), func(e heldMessage) bool { return e.pos <= m.next })
}

func (m *model) endsWithDeadlines() []heldMessage {
	if m.config.Strict {
		return nil
	}
	return m.pendingEnds()
}

// lastOf is 2^64-1 for a message that has no valid range.
func (m *model) lastOf(h heldMessage) uint64 {
	if !m.ranges {
		return h.pos
	}
	if count := countOf(h.value); count > 0 && h.pos+count > h.pos {
		return h.pos + count - 1
	}
	return math.MaxUint64
}

func earliestOf(all []heldMessage) heldMessage {
	return slices.MinFunc(all, func(a, b heldMessage) int { return cmp.Compare(a.arrived, b.arrived) })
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
	all := slices.Concat(m.held, m.endsWithDeadlines(), m.aside)
	if m.config.MaxWait == 0 || len(all) == 0 {
		return 0, false
	}
	return earliestOf(all).arrived.Add(m.config.MaxWait), true
}

func (m *model) Gaps(now engine.Time) iter.Seq[engine.Gap] {
	var gaps []engine.Gap
	sorted := slices.SortedFunc(slices.Values(m.held), func(a, b heldMessage) int { return cmp.Compare(a.pos, b.pos) })
	expected, ends := m.next, m.pendingEnds()
	gapUpTo := func(end uint64) {
		if end <= expected {
			return
		}
		gap := engine.Gap{First: expected, Count: end - expected}
		for _, witness := range slices.Concat(sorted, ends) {
			if witness.pos > gap.First {
				gap.Age = max(gap.Age, max(now, m.now).Sub(witness.arrived))
			}
		}
		gaps = append(gaps, gap)
	}
	for i, h := range sorted {
		if i > 0 || !m.joining {
			gapUpTo(h.pos)
		}
		expected = max(expected, m.lastOf(h)+1)
	}
	if len(ends) > 0 {
		gapUpTo(ends[len(ends)-1].pos)
	}
	return slices.Values(gaps)
}

func (m *model) Stats() engine.Stats {
	m.stats.Held, m.stats.Timeout = len(m.held)+len(m.aside), m.config.MaxWait
	return m.stats
}

func (m *model) startAt(first uint64) {
	m.next, m.config.First, m.skips, m.ends, m.joining = first, first, nil, nil, false
}

func (m *model) exceeds(held []heldMessage) bool {
	return len(held) > m.config.Capacity || m.exceedsBytes(held)
}

func (m *model) exceedsBytes(held []heldMessage) bool {
	bytes := 0
	for _, h := range held {
		bytes += sizeOf(h.value)
	}
	return m.config.MaxBytes > 0 && bytes > m.config.MaxBytes
}

func (m *model) makeRoom() {
	for m.exceeds(m.held) {
		m.giveUpGap(engine.Full)
	}
}

// near reports whether the positions from first to last come close enough to those from low to high.
func near(first, last, low, high, limit uint64) bool {
	return (last >= low || low-last <= limit) && (first <= high || first-high <= limit)
}

func (m *model) jumpLimit(last, next uint64) uint64 {
	if last < next && m.config.MaxBack > 0 {
		return m.config.MaxBack
	}
	return m.config.MaxJump
}

func (m *model) isSuspect(pos, last uint64) bool {
	limit := m.jumpLimit(last, m.next)
	if limit == 0 || m.joining || near(pos, last, m.next, m.next, limit) {
		return false
	}
	return pos < m.next || !slices.ContainsFunc(m.held, func(h heldMessage) bool { return near(pos, last, 0, m.lastOf(h), limit) })
}

// keepLonger takes a repeat of a position. The list may have the message that it repeats.
func (m *model) keepLonger(list []heldMessage, repeat heldMessage, fits func([]heldMessage) bool) engine.Reason {
	i := slices.IndexFunc(list, func(h heldMessage) bool { return h.pos == repeat.pos })
	if i < 0 || m.lastOf(repeat) <= m.lastOf(list[i]) {
		return m.drop(repeat.pos, repeat.value, engine.Duplicate)
	}
	shorter := list[i].value
	if list[i].value = repeat.value; !fits(list) {
		list[i].value = shorter
		return m.drop(repeat.pos, repeat.value, engine.Full)
	}
	m.drop(repeat.pos, shorter, engine.Duplicate)
	m.makeRoom()
	return 0
}

func (m *model) suspect(h heldMessage) engine.Reason {
	pos, last := h.pos, m.lastOf(h)
	if n := len(m.restarts); n > 0 && m.config.MaxWait > 0 && m.now.Sub(m.restarts[n-1].arrived) <= m.config.MaxWait {
		if old := m.restarts[n-1].pos; near(pos, last, old, old, m.jumpLimit(last, old)) {
			return m.drop(pos, h.value, engine.Stray)
		}
	}
	if slices.ContainsFunc(m.counted, func(counted heldMessage) bool { return counted.pos == pos }) {
		return m.keepLonger(m.aside, h, func([]heldMessage) bool { return true })
	}
	if len(m.counted) > 0 && !near(pos, last, m.counted[0].pos, m.lastOf(m.counted[0]), m.jumpLimit(last, m.next)) {
		m.clearSuspects()
	}
	m.counted, m.aside = append(m.counted, h), append(m.aside, h)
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
		ends := m.endsWithDeadlines()
		switch first := earliestOf(slices.Concat(m.held, ends, m.aside)).arrived; {
		case len(ends) > 0 && ends[0].arrived == first && (len(m.held) == 0 || m.held[0].arrived > first):
			m.giveUpBelow(ends[0].pos, engine.Timeout)
		case len(m.held) == 0 || m.held[0].arrived > first:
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
	h := heldMessage{pos, value, m.now}
	last := m.lastOf(h)
	if last == math.MaxUint64 {
		return m.drop(pos, value, engine.Stray)
	}
	if m.isSuspect(pos, last) {
		return m.suspect(h)
	}
	switch m.clearSuspects(); {
	case last < m.next && m.isLate(last):
		return m.drop(pos, value, engine.Late)
	case last < m.next:
		return m.drop(pos, value, engine.Duplicate)
	case m.indexOf(pos) >= 0:
		return m.keepLonger(m.held, h, func(held []heldMessage) bool { return !m.config.Strict || !m.exceedsBytes(held) })
	case pos <= m.next && !m.joining:
		m.send(h, engine.Passthru)
		m.sendRun()
	case m.config.Strict && m.exceeds(slices.Concat(m.held, []heldMessage{{value: value}})):
		return m.drop(pos, value, engine.Full)
	default:
		m.held = append(m.held, h)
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
	for len(m.held) > 0 && m.lowest() <= m.next {
		i := m.indexOf(m.lowest())
		if h := m.held[i]; m.lastOf(h) < m.next {
			m.drop(h.pos, h.value, engine.Duplicate)
		} else {
			m.send(h, engine.Buffered)
		}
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
	m.events = append(m.events, event{kind: "send", pos: m.next, value: h.value, waited: waited, reason: reason})
	m.next = m.lastOf(h) + 1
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
