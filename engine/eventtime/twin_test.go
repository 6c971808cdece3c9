package eventtime_test

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/eventtime"
)

const noTime engine.Time = math.MinInt64

// twin is the rules written as plainly as possible, with no care for speed.
type twin struct {
	recorder
	config eventtime.Config
	stats  eventtime.Stats

	now, highest, followed, lastSent engine.Time

	held     []message // in order of arrival, as the suspects are
	suspects []message
	first    []message // none or one
	below    int
	sources  []*twinSource // in the order in which they became known
	turn     int
}

type message struct {
	at, arrived engine.Time
	value       int // rises with each push
	source      string
}

type twinSource struct {
	name              string
	highest, lastSeen engine.Time
	live              bool
	turn              int // when it was last heard from, or became idle
	inARow            int
}

func newTwin(config eventtime.Config) *twin {
	config.Capacity, config.MaxSources = cmp.Or(config.Capacity, 1<<20), cmp.Or(config.MaxSources, 1<<16)
	return &twin{config: config, now: noTime, highest: noTime, followed: noTime, lastSent: noTime}
}

func byTime(a, b message) int { return cmp.Or(cmp.Compare(a.at, b.at), a.value-b.value) }

func (m *twin) Push(now, at engine.Time, value int) engine.Reason {
	return m.PushFrom(now, "", at, value)
}

func (m *twin) PushFrom(now engine.Time, source string, at engine.Time, value int) (dropped engine.Reason) {
	m.passTime(now, false)
	defer m.settle()
	m.stats.Pushed++
	src, added := m.hearFrom(source), message{at, m.now, value, source}
	if m.config.MaxAhead > 0 && m.setAside(src, added) {
		return 0
	}
	m.stats.Disorder = max(m.stats.Disorder, m.followed.Sub(at))
	watermark, _ := m.Watermark()
	switch m.accept(added); {
	case at < m.lastSent:
		m.held = m.held[:len(m.held)-1]
		m.drop(added, engine.Late)
		return engine.Late
	case at <= watermark && watermark > noTime:
		m.sendEarliest(engine.Passthru)
	}
	return 0
}

func (m *twin) Announce(now engine.Time, source string) {
	m.passTime(now, false)
	m.hearFrom(source)
	m.settle()
}

func (m *twin) Finish(now engine.Time, source string) {
	m.passTime(now, false)
	if src := m.source(source); src != nil && src.live {
		m.retire(src)
		m.settle()
	}
}

func (m *twin) Advance(now engine.Time) { m.passTime(now, true) }

func (m *twin) Flush(now engine.Time) {
	m.passTime(now, false)
	m.acceptFirst()
	m.takeIn(math.MaxInt64)
	for len(m.held) > 0 {
		m.sendEarliest(engine.Flush)
	}
	m.settle()
}

func (m *twin) Watermark() (engine.Time, bool) {
	return m.followed.Add(-m.config.Lateness), m.followed > noTime
}

func (m *twin) Slowest() (string, bool) {
	if src := m.slowest(); src != nil {
		return src.name, true
	}
	return "", false
}

func (m *twin) Deadline() (engine.Time, bool) {
	at, fire := m.nextDeadline()
	return at, fire != nil
}

func (m *twin) Stats() eventtime.Stats {
	m.stats.Held, m.stats.Sources = len(m.held)+len(m.suspects)+len(m.first), len(m.sources)
	return m.stats
}

func (m *twin) nextDeadline() (at engine.Time, fire func()) {
	consider := func(since engine.Time, span time.Duration, act func()) {
		if span > 0 && (fire == nil || since.Add(span) < at) {
			at, fire = since.Add(span), act
		}
	}
	for _, src := range m.inTurn(true) {
		consider(src.lastSeen, m.config.IdleTimeout, func() { m.retire(src) })
	}
	for _, first := range m.first {
		consider(first.arrived, m.config.MaxWait, m.acceptFirst)
	}
	for _, held := range m.held {
		consider(held.arrived, m.config.MaxWait, func() { m.sendEarliest(engine.Timeout) })
	}
	for _, held := range m.suspects {
		consider(held.arrived, m.config.MaxWait, func() { m.dropSuspects(func(other message) bool { return other == held }) })
	}
	return at, fire
}

func (m *twin) passTime(now engine.Time, inclusive bool) {
	m.now = max(m.now, now)
	for at, fire := m.nextDeadline(); fire != nil && (at < m.now || inclusive && at == m.now); at, fire = m.nextDeadline() {
		fire()
		m.settle()
	}
}

func (m *twin) settle() {
	m.takeIn(noTime)
	m.confirm()
	followed := m.highest
	if src := m.slowest(); src != nil {
		followed = src.highest
	}
	m.followed = max(m.followed, followed)
	for watermark, _ := m.Watermark(); len(m.held) > 0 && slices.MinFunc(m.held, byTime).at <= watermark; {
		m.sendEarliest(engine.Buffered)
	}
	for len(m.held) > m.config.Capacity {
		m.sendEarliest(engine.Full)
	}
	m.stats.PeakHeld = max(m.stats.PeakHeld, m.Stats().Held)
}

func (m *twin) source(name string) *twinSource {
	if i := slices.IndexFunc(m.sources, func(src *twinSource) bool { return src.name == name }); i >= 0 {
		return m.sources[i]
	}
	return nil
}

func (m *twin) inTurn(live bool) []*twinSource {
	chosen := slices.DeleteFunc(slices.Clone(m.sources), func(src *twinSource) bool { return src.live != live })
	return slices.SortedFunc(slices.Values(chosen), func(a, b *twinSource) int { return a.turn - b.turn })
}

func (m *twin) slowest() (slowest *twinSource) {
	for _, src := range m.sources {
		if src.live && src.inARow < 3 && (slowest == nil || src.highest < slowest.highest) {
			slowest = src
		}
	}
	return slowest
}

func (m *twin) hearFrom(name string) *twinSource {
	if m.source(name) == nil {
		if len(m.sources) == m.config.MaxSources {
			gone := append(m.inTurn(false), m.inTurn(true)...)[0]
			m.dropSuspects(func(held message) bool { return held.source == gone.name })
			m.sources = slices.DeleteFunc(m.sources, func(src *twinSource) bool { return src == gone })
			m.stats.SourcesEvicted++
		}
		m.sources = append(m.sources, &twinSource{name: name, highest: noTime})
	}
	m.turn++
	src := m.source(name)
	src.live, src.lastSeen, src.turn = true, m.now, m.turn
	return src
}

func (m *twin) retire(src *twinSource) {
	m.turn++
	src.live, src.turn, src.inARow = false, m.turn, min(src.inARow, 2)
}

func (m *twin) accept(held message) {
	m.held, m.highest = append(m.held, held), max(m.highest, held.at)
	if src := m.source(held.source); src != nil {
		src.highest = max(src.highest, held.at)
	}
}

func (m *twin) acceptFirst() {
	for _, first := range m.first {
		m.first = nil
		m.accept(first)
		m.takeIn(noTime)
	}
}

func (m *twin) suspectsOf(src *twinSource) []message {
	return slices.DeleteFunc(slices.Clone(m.suspects), func(held message) bool { return held.source != src.name })
}

func (m *twin) setAside(src *twinSource, added message) bool {
	switch {
	case m.stats.Pushed == 1:
		m.first = []message{added}
		return true
	case len(m.first) == 0:
	case m.first[0].at.Sub(added.at) <= m.config.MaxAhead:
		m.acceptFirst()
	default:
		if m.below++; m.below == 3 {
			m.drop(m.first[0], engine.Stray)
			m.first = nil
		}
	}
	if m.below == 1 && m.stats.Pushed == 2 || added.at.Sub(m.highest) <= m.config.MaxAhead {
		src.inARow = 0
		m.dropSuspects(func(held message) bool { return held.source == src.name })
		return false
	}
	if own := m.suspectsOf(src); len(own) == 3 {
		m.dropSuspects(func(held message) bool { return held == own[0] })
	}
	m.suspects = append(m.suspects, added)
	src.inARow = min(src.inARow+1, 3)
	for _, other := range m.inTurn(true) {
		if other != src && other.inARow == 3 {
			m.confirmPauseOf(other)
		}
	}
	return true
}

func (m *twin) confirm() {
	live := m.inTurn(true)
	for _, src := range live {
		if src.inARow == 3 && (len(live) == 1 || slices.ContainsFunc(live, func(other *twinSource) bool { return other != src && other.inARow > 0 })) {
			m.confirmPauseOf(src)
		}
	}
}

func (m *twin) confirmPauseOf(src *twinSource) {
	src.inARow = 2
	if own := m.suspectsOf(src); len(own) > 0 {
		m.takeIn(slices.MaxFunc(own, byTime).at)
	}
}

func (m *twin) takeIn(upTo engine.Time) {
	for _, held := range slices.SortedFunc(slices.Values(m.suspects), byTime) {
		if held.at <= upTo || held.at.Sub(m.highest) <= m.config.MaxAhead {
			m.suspects = slices.DeleteFunc(m.suspects, func(other message) bool { return other == held })
			m.accept(held)
			src := m.source(held.source)
			src.inARow = len(m.suspectsOf(src))
		}
	}
}

func (m *twin) dropSuspects(which func(message) bool) {
	for _, held := range m.suspects {
		if which(held) {
			m.drop(held, engine.Stray)
		}
	}
	m.suspects = slices.DeleteFunc(m.suspects, which)
}

func (m *twin) sendEarliest(reason engine.Reason) {
	sent := slices.MinFunc(m.held, byTime)
	m.held, m.lastSent = slices.DeleteFunc(m.held, func(other message) bool { return other == sent }), sent.at
	waited := m.now.Sub(sent.arrived)
	m.events = append(m.events, event{"send", sent.at, sent.value, waited, reason})
	m.stats.Sent++
	m.stats.TotalWaitSeconds += waited.Seconds()
	m.stats.LongestWait = max(m.stats.LongestWait, waited)
	if early := map[engine.Reason]*uint64{engine.Timeout: &m.stats.SentTimeout, engine.Full: &m.stats.SentFull, engine.Flush: &m.stats.SentFlush}[reason]; early != nil {
		*early++
	}
}

func (m *twin) drop(dropped message, reason engine.Reason) {
	m.events = append(m.events, event{"drop", dropped.at, dropped.value, 0, reason})
	m.stats.Dropped++
	*map[engine.Reason]*uint64{engine.Late: &m.stats.DroppedLate, engine.Stray: &m.stats.DroppedStray}[reason]++
}
