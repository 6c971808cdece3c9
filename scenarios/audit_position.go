package scenarios

import (
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/spans"
)

// positionAudit is the handler of an engine. It checks that each key's positions rise strictly, each sent or skipped once.
type positionAudit struct {
	*journal
	keys []keyAudit
	// Where each epoch starts. The engine may ask long after the push, when a previous epoch comes back.
	firsts  map[epochOfKey]uint64
	skipped map[engine.Reason]uint64 // positions, up to 2^64-1
}

type epochOfKey struct{ key, epoch uint32 }

type keyAudit struct {
	next         uint64
	started      bool // next is known
	removed      bool
	epoch        uint64 // when it was removed
	offered      bool   // a message has come since the last restart
	offeredEpoch uint32 // that of the latest
}

func newPositionAudit(j *journal) *positionAudit {
	config := j.source.Config
	return &positionAudit{j, []keyAudit{{next: config.First, started: !config.Join}}, map[epochOfKey]uint64{}, map[engine.Reason]uint64{}}
}

func (a *positionAudit) key(key uint32) *keyAudit {
	if missing := int(key) + 1 - len(a.keys); missing > 0 {
		a.keys = append(a.keys, make([]keyAudit, missing)...)
	}
	return &a.keys[key]
}

// countOf returns the engine's Handler.Count.
func countOf[V Value](a *positionAudit) func(V) uint64 {
	if !a.source.HasRanges {
		return nil
	}
	return func(value V) uint64 { return a.entryOf(value[0]).Count }
}

// noteFirst takes a message that is about to be pushed to a keyed engine.
func (a *positionAudit) noteFirst(m *Message) {
	if state := a.key(m.Key); !state.offered || state.offeredEpoch != m.Epoch {
		state.offered, state.offeredEpoch = true, m.Epoch
		a.firsts[epochOfKey{m.Key, m.Epoch}] = m.First
	}
}

// handBack returns a message, and how many positions it covers from pos on, which must be one of its own.
func (a *positionAudit) handBack(pos, ticket uint64) (m *Message, count uint64) {
	m, _ = a.release(ticket)
	if pos < m.Pos || pos-m.Pos >= m.Count {
		a.fail("position %d came with a message that does not cover it", pos)
		return m, m.Count
	}
	return m, m.Count - (pos - m.Pos)
}

func (a *positionAudit) send(key uint32, pos, ticket uint64, waited time.Duration, reason engine.Reason) {
	m, count := a.handBack(pos, ticket)
	a.pass(key, pos, count)
	a.noteWait(m, waited)
	if count < m.Count {
		a.noteUnsent(m, m.Count-count)
	}
	a.noteSent(m, pos, count)
	a.emitOf(m, Send, pos, count, waited, reason)
}

func (a *positionAudit) drop(pos, ticket uint64, reason engine.Reason) {
	m, count := a.handBack(pos, ticket)
	a.noteUnsent(m, m.Count)
	a.emitOf(m, Drop, pos, count, 0, reason)
}

func (a *positionAudit) skip(key uint32, s engine.Skipped) {
	a.pass(key, s.First, s.Count)
	a.skipped[s.Reason] = spans.Sum(a.skipped[s.Reason], s.Count)
	a.emit(Event{Kind: Skip, Key: key, Pos: s.First, Count: s.Count, Reason: s.Reason})
}

func (a *positionAudit) restart(key uint32, r engine.Restarted) {
	a.keys[key] = keyAudit{next: r.First, started: !a.source.Config.Join}
	a.emit(Event{Kind: Restart, Key: key, Pos: r.First})
}

func (a *positionAudit) remove(key uint32, r engine.Removed) {
	if state := a.keys[key]; state.started && r.Next > state.next { // it is lower if the last skip is in doubt
		a.fail("a key was removed at %d where %d was due", r.Next, state.next)
	}
	a.keys[key] = keyAudit{next: r.Next, started: r.Started, removed: true, epoch: r.Epoch}
	a.emit(Event{Kind: Remove, Key: key, Pos: r.Next, Reason: r.Reason})
}

func (a *positionAudit) crowded(key uint32) { a.emit(Event{Kind: Crowded, Key: key}) }

// first behaves like a program that stores where each removed key stood.
func (a *positionAudit) first(key uint32, epoch uint64) (pos uint64, ok bool) {
	state := a.key(key)
	if !state.removed || !state.started || state.epoch != epoch {
		state.next, state.started = a.firsts[epochOfKey{key, uint32(epoch)}], !a.source.Config.Join
	}
	state.removed = false
	return state.next, state.started
}

func (a *positionAudit) pass(key uint32, first, count uint64) {
	state := &a.keys[key]
	if state.started && first != state.next {
		a.fail("position %d came where %d was due", first, state.next)
	}
	state.next, state.started = first+count, true
}

// sumUp takes the engine's totals. Their counts of skipped positions can overflow over several keys or epochs, and are capped here.
func (a *positionAudit) sumUp(r *Result, stats engine.KeyedStats) {
	var total uint64
	for reason, count := range map[engine.Reason]*uint64{engine.Full: &stats.SkippedFull, engine.Timeout: &stats.SkippedTimeout, engine.Flush: &stats.SkippedFlush} {
		*count = max(*count, a.skipped[reason])
		total = spans.Sum(total, *count)
	}
	stats.Skipped = max(stats.Skipped, total)
	r.KeyedStats = stats
	a.countPositions(r)
}
