package scenarios

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/eventtime"
	"github.com/reseq/reseq/scenarios"
)

func TestTheAuditCatchesEachFault(t *testing.T) {
	times := []engine.Time{10, 10, 20}
	type step struct {
		index  int
		drop   engine.Reason
		waited time.Duration
	}
	for want, steps := range map[string][]step{
		"":                       {{index: 0}, {index: 1}, {index: 2}},
		"with a later time":      {{index: 0}, {index: 2}, {index: 1}},
		"has the same time":      {{index: 1}, {index: 0}, {index: 2}},
		"waited 2s":              {{index: 0, waited: 2 * time.Second}, {index: 1}, {index: 2}},
		"nothing later":          {{index: 0}, {index: 1, drop: engine.Late}, {index: 2}},
		"sent or dropped 2":      {{index: 0}, {index: 2}},
		"other messages than it": {{index: 0}, {index: 2}, {index: 0, drop: engine.Late}},
	} {
		a := newAudit(eventtime.Config{MaxWait: time.Second}, nil)
		var values []message
		for _, at := range times {
			values = append(values, a.offer(scenarios.Message{Origin: at}))
		}
		for _, s := range steps {
			if s.drop == 0 {
				a.send(eventtime.Sent[message]{At: times[s.index], Value: values[s.index], Waited: s.waited})
			} else {
				a.drop(eventtime.Dropped[message]{At: times[s.index], Value: values[s.index], Reason: s.drop})
			}
		}
		a.finish(eventtime.Stats{Pushed: 3, Sent: 3})
		if (a.err == nil) != (want == "") || a.err != nil && (!errors.Is(a.err, scenarios.ErrCheckFailed) || !strings.Contains(a.err.Error(), want)) {
			t.Errorf("got %v, want %q", a.err, want)
		}
	}
}
