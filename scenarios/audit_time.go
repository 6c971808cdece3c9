package scenarios

import (
	"math"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/eventtime"
)

// timeAudit is the handler of a sorter. It checks that the times rise, and that equal ones keep their order of arrival.
type timeAudit struct {
	*journal
	maxWait time.Duration

	lastSent     engine.Time
	lastSerial   uint64
	hasRestarted bool // and has sent nothing since, so what is late depends on where it went back to
	passthru     uint64
}

func newTimeAudit(j *journal) *timeAudit {
	return &timeAudit{journal: j, maxWait: j.source.Config.MaxWait, lastSent: math.MinInt64}
}

func (a *timeAudit) handBack(at engine.Time, ticket uint64) (m *Message, serial uint64) {
	if m, serial = a.release(ticket); m.Origin != at {
		a.fail("message %d was handed back with another time", serial)
	}
	return m, serial
}

func (a *timeAudit) send(s eventtime.Sent[uint64]) {
	m, serial := a.handBack(s.At, s.Value)
	switch {
	case s.At < a.lastSent:
		a.fail("message %d was sent after one with a later time", serial)
	case s.At == a.lastSent && serial <= a.lastSerial:
		a.fail("message %d was sent after message %d, which has the same time", serial, a.lastSerial)
	case a.maxWait > 0 && s.Waited > a.maxWait:
		a.fail("message %d waited %v", serial, s.Waited)
	}
	a.lastSent, a.lastSerial = s.At, serial
	a.hasRestarted = false
	if s.Reason == engine.Passthru {
		a.passthru++
	}
	a.noteWait(m, s.Waited)
	a.emitOf(m, Send, 0, 1, s.Waited, s.Reason)
}

func (a *timeAudit) drop(d eventtime.Dropped[uint64]) {
	m, serial := a.handBack(d.At, d.Value)
	if d.Reason == engine.Late && d.At >= a.lastSent && !a.hasRestarted {
		a.fail("message %d was dropped as late, though nothing later had been sent", serial)
	}
	if m.IsOutlier {
		a.droppedOutliers++
	}
	a.emitOf(m, Drop, 0, 1, 0, d.Reason)
}

// restart lets the order begin again.
func (a *timeAudit) restart(r eventtime.Restarted) {
	a.lastSent, a.lastSerial = math.MinInt64, 0
	a.hasRestarted = true
	a.emit(Event{Kind: Restart, EventTime: r.To, Count: 1})
}

// sumUp gives the sorter's totals under the engine's names too. Equal times are no copies, so each message is distinct.
func (a *timeAudit) sumUp(r *Result, s eventtime.Stats) {
	r.Sorter.Stats = s
	r.Stats = engine.Stats{
		Pushed: s.Pushed, Sent: s.Sent, SentPassthru: a.passthru, SentBuffered: s.Sent - a.passthru,
		Dropped: s.Dropped, DroppedLate: s.DroppedLate, DroppedStray: s.DroppedStray, Restarts: s.Restarts,
		PeakHeld: s.PeakHeld, TotalWaitSeconds: s.TotalWaitSeconds, LongestWait: s.LongestWait, Timeout: a.maxWait,
	}
	r.Distinct, r.Drops = s.Pushed, s.Dropped
	r.DroppedOutliers = a.droppedOutliers
}
