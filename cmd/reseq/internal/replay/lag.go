package replay

import (
	"cmp"
	"fmt"

	"github.com/reseq/reseq/cmd/reseq/internal/format"
	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/scenarios"
)

// LagWarning says if a feed that lags was taken for a jump back, or returns "".
func LagWarning(source *scenarios.Source, r scenarios.Result) string {
	limit := cmp.Or(source.Config.MaxBack, source.Config.MaxJump)
	if limit == 0 || r.Restarts+r.DroppedStray == 0 {
		return ""
	}
	var longest uint64
	keys := make([]lagWatch, max(len(source.Keys), 1))
	for m := range source.Messages {
		if count := extra.Covers(source.Counted, m.Count); count > 0 {
			longest = max(longest, keys[m.Key].lagOf(m, count, limit))
		}
	}
	if longest == 0 {
		return ""
	}
	return fmt.Sprintf("%s: a second feed seems to lag by up to %s positions, and is mistaken for a restart or for strays (restarts %s, stray %s); set --max-back above that",
		source.Name, format.Count(longest), format.Count(r.Restarts), format.Count(r.DroppedStray))
}

// lagWatch tells one key's lagging feed from a restart: the old numbering goes on beside it.
type lagWatch struct {
	epoch uint32
	front uint64 // the end of the highest range
	trail trail
}

// trail is a run of arrivals far behind the highest position.
type trail struct {
	first, end        uint64
	frontAtFirst      uint64
	steps, frontSteps int // how often each has risen since
}

// lagOf returns how far a message is behind, if it is of a feed that lags by more than limit.
func (w *lagWatch) lagOf(m scenarios.Message, count, limit uint64) uint64 {
	const leastSteps = 3
	if m.Epoch != w.epoch {
		*w = lagWatch{epoch: m.Epoch}
	}
	t, end := &w.trail, m.Pos+count
	switch {
	case end > w.front:
		w.front = end
		t.frontSteps++
	case w.front-(end-1) <= limit:
	case t.steps == 0 || m.Pos <= t.first || max(m.Pos, t.end)-min(m.Pos, t.end) > limit:
		*t = trail{first: m.Pos, end: end, frontAtFirst: w.front, steps: 1}
	case end > t.end:
		t.end = end
		t.steps++
		// The stragglers of a restart move the front too, but only a little.
		if min(t.steps, t.frontSteps) >= leastSteps && w.front-t.frontAtFirst > min(limit, (t.frontAtFirst-t.first)/4) {
			return w.front - m.Pos
		}
	}
	return 0
}
