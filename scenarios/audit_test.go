package scenarios

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/eventtime"
	"github.com/reseq/reseq/internal/histogram"
)

// journalOf admits the messages. Their tickets are ticket(0), ticket(1) and so on.
func journalOf(messages ...Message) *journal {
	j := &journal{source: new(Source), waits: histogram.New()}
	j.source.Config.MaxWait = time.Second
	for _, m := range messages {
		j.admit(&m)
	}
	return j
}

func ticket(index int) uint64 { return uint64(index) << sizeBits }

// expectFault ends a replay in which the engine counted the given pushes. With an empty want, nothing may be at fault.
func expectFault(t *testing.T, j *journal, pushed uint64, want string) {
	t.Helper()
	var r Result
	r.Pushed = pushed
	j.finish(&r)
	isReported := errors.Is(j.err, ErrCheckFailed) && strings.Contains(j.err.Error(), want)
	if want == "" && j.err != nil || want != "" && !isReported {
		t.Errorf("got %v, want %q", j.err, want)
	}
}

func TestTheAuditOfTimesCatchesEachFault(t *testing.T) {
	type step struct {
		index  int
		drop   engine.Reason
		waited time.Duration
		offset engine.Time
	}
	messages := []Message{{Origin: 10}, {Origin: 10}, {Origin: 20}}
	for want, steps := range map[string][]step{
		"":                  {{index: 0}, {index: 2}, {index: 1, drop: engine.Late}},
		"with a later time": {{index: 0}, {index: 2}, {index: 1}},
		"has the same time": {{index: 1}, {index: 0}, {index: 2}},
		"with another time": {{index: 0}, {index: 1}, {index: 2, offset: 1}},
		"waited 2s":         {{index: 0, waited: 2 * time.Second}, {index: 1}, {index: 2}},
		"waited -1ns":       {{index: 0, waited: -1}, {index: 1}, {index: 2}},
		"nothing later":     {{index: 0}, {index: 1, drop: engine.Late}, {index: 2}},
		"sent or dropped 2": {{index: 0}, {index: 2}},
		"handed back twice": {{index: 0}, {index: 2}, {index: 0, drop: engine.Late}},
	} {
		a := newTimeAudit(journalOf(messages...))
		for _, s := range steps {
			if at := messages[s.index].Origin + s.offset; s.drop == 0 {
				a.send(eventtime.Sent[uint64]{At: at, Value: ticket(s.index), Waited: s.waited})
			} else {
				a.drop(eventtime.Dropped[uint64]{At: at, Value: ticket(s.index), Reason: s.drop})
			}
		}
		expectFault(t, a.journal, 3, want)
	}
}

func TestTheAuditOfPositionsCatchesEachFault(t *testing.T) {
	send := func(a *positionAudit, pos uint64, index int) { a.send(0, pos, ticket(index), 0, engine.Passthru) }
	skip := func(a *positionAudit, count uint64) { a.skip(0, engine.Skipped{First: 1, Count: count}) }
	// Each play follows the send of position 0. The message that is left covers 2 and 3.
	for want, play := range map[string]func(*positionAudit){
		"":                         func(a *positionAudit) { skip(a, 2); send(a, 3, 1) },
		"2 came where 1 was due":   func(a *positionAudit) { send(a, 2, 1) },
		"2 came where 3 was due":   func(a *positionAudit) { skip(a, 2); send(a, 2, 1) },
		"1 came where 2 was due":   func(a *positionAudit) { skip(a, 1); skip(a, 1) },
		"position 1 came with":     func(a *positionAudit) { send(a, 1, 1) },
		"position 4 came with":     func(a *positionAudit) { a.drop(4, ticket(1), engine.Late) },
		"handed back twice":        func(a *positionAudit) { a.drop(0, ticket(0), engine.Late) },
		"had never been pushed":    func(a *positionAudit) { send(a, 1, 99) },
		"waited -1ns":              func(a *positionAudit) { skip(a, 1); a.send(0, 2, ticket(1), -1, engine.Timeout) },
		"removed at 2 where 1 was": func(a *positionAudit) { a.remove(0, engine.Removed{Next: 2, Started: true}) },
		"sent or dropped 1":        func(*positionAudit) {},
	} {
		a := newPositionAudit(journalOf(Message{Pos: 0, Count: 1}, Message{Pos: 2, Count: 2}))
		send(a, 0, 0)
		play(a)
		expectFault(t, a.journal, 2, want)
	}
}

func TestTheJournalChecksTheCountOfPushes(t *testing.T) {
	expectFault(t, journalOf(), 1, "of 0 pushes the engine counts 1")
}
