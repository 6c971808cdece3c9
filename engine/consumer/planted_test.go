package consumer_test

import (
	"testing"

	"github.com/reseq/reseq/engine/internal/planted"
)

var plantedBugs = map[string]struct{ file, correct, broken, want string }{
	"the commit point ignores the backlog": {
		"assignment.go", "a.oldest != nil {\n\t\treturn a.oldest.Offset", "a.oldest != nil && !BUG {\n\t\treturn a.oldest.Offset", "a commit passes",
	},
	"finished messages need no room": {
		"assignment.go", "!a.oldest.waiting {", "!a.oldest.waiting && !BUG {", "uncommitted work is beyond its bound",
	},
	"held messages keep the awaited one out": {
		"assignment.go", "used := a.active\n", "used := a.active\n\tif BUG {\n\t\tused = a.uncommitted()\n\t}\n", "does not drain",
	},
	"a retry goes to the back": {
		"outcome.go", "\tit.failures++\n", "\tit.failures++\n\tif BUG {\n\t\tl.queue.push(l.queue.pop())\n\t}\n", "out of order",
	},
	"a failed dead letter counts": {
		"outcome.go", "case err == nil:", "case err == nil || BUG && step == StepDeadLetter:", "a commit passes|before its work is done",
	},
	"a failed save counts": {
		"outcome.go", "case step == StepAck:", "case step == StepAck || BUG && step == StepSave:", "not stored|before the last one is stored",
	},
	"a handler commits after a release": {
		"outcome.go", "case it.from.released ||", "case it.from.released && !BUG ||", "after a release",
	},
	"a partition that comes back has new lanes": {
		"assignment.go", "if s.keyLanes[partition.Topic] == nil {", "if s.keyLanes[partition.Topic] == nil || BUG && s.stats.Backlog == 0 && len(s.assigned) == 0 {", "two calls of a key at once",
	},
	"waiting goes on under back-pressure": {
		"clock.go", "c.behind += s.openTime.Sub(c.stoppedAt)", "if !BUG {\nc.behind += s.openTime.Sub(c.stoppedAt)\n}", "a gap though nothing was lost",
	},
	"the oldest retry always goes first": {
		"retry.go", "\t\tl.enter(line, s.turn)\n", "\t\tl.enter(line, s.turn)\nif BUG && l.queue.head != nil {\nl.enter(line, l.queue.head.serial)\n}\n", "a retry starves",
	},
	"retries take every worker": {
		"retry.go", "\tcase workers == 1:", "\tcase BUG:\n\tcase workers == 1:", "healthy keys starve",
	},
	"a repeat is acknowledged before its first copy": {
		"reorder.go", "r.repeatCount++\n", "r.repeatCount++\nif BUG {\nr.takeRepeats(l, d.Pos)\nd.Value.step = StepAck\nr.enqueue(l, d.Value)\n}\n", "before its work is done",
	},
	"a new owner forgets that a key is diverted": {
		"loading.go", "true, key.diverted", "true, key.diverted && !BUG", "out of order",
	},
	"a message for a released key is not handled": {
		"outcome.go", "err == nil && !key.diverted", "err == nil && !key.diverted && !BUG", "lost a message|out of order|does not drain",
	},
	"a diverted key's position advances": {
		"outcome.go", "!it.unplaced && !isDiverted", "!it.unplaced && (!isDiverted || BUG)", "lost a message|out of order",
	},
	"a late message is taken for a repeat": {
		"reorder.go", "case l.progress.isLate(it.Pos) ||", "case l.progress.isLate(it.Pos) && !BUG ||", "unfinished or not stored|before its work is done",
	},
}

func TestPlantedBugsAreCaught(t *testing.T) {
	bugs := map[string]planted.Bug{}
	for name, bug := range plantedBugs {
		bugs[name] = planted.Bug{File: bug.file, Correct: bug.correct, Broken: bug.broken, Want: `seed \d+: .*(` + bug.want + `)`}
	}
	planted.Check(t, "consumer", "^TestSimulation", bugs)
}
