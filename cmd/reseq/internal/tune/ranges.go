package tune

import (
	"math"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
)

// positions sums up a replay of ranges. Messages would not do: where two feeds are cut
// differently, how many it takes to send the same positions depends on the settings.
type positions struct {
	pushed, sent uint64
	// late came after they were given up. No drop need show them, as a range can be late in part.
	late uint64

	givenUp    map[uint32]runs // for each key, since its restart
	refused    uint64          // the payload of the latest message that was dropped as stray or stale
	wasRefused bool
}

func newPositions() *positions { return &positions{givenUp: map[uint32]runs{}} }

func (p *positions) observe(e scenarios.Event) {
	givenUp := p.givenUp[e.Key]
	switch e.Kind {
	case scenarios.Push:
		p.pushed = sum(p.pushed, e.Count)
		if !p.wasRefused || p.refused != e.Payload {
			p.late = sum(p.late, givenUp.below(e.Pos+e.Count)-givenUp.below(e.Pos))
		}
	case scenarios.Send:
		p.sent = sum(p.sent, e.Count)
		if givenUp == nil { // what lies before a join is given up with no skip
			p.givenUp[e.Key] = givenUp.with(0, e.Pos)
		}
	case scenarios.Skip:
		p.givenUp[e.Key] = givenUp.with(e.Pos, e.Count)
	case scenarios.Drop:
		if e.Reason == engine.Stray || e.Reason == engine.Stale {
			p.refused, p.wasRefused = e.Payload, true
		}
	case scenarios.Restart, scenarios.Remove:
		delete(p.givenUp, e.Key)
	}
}

func sum(a, b uint64) uint64 { return a + min(b, math.MaxUint64-a) }

// closedUp renumbers ranges so that what was never sent leaves no gap.
// Each numbering of each key becomes a key of its own.
type closedUp struct {
	current  map[uint32]int // each key's numbering
	sent     []runs         // by each numbering
	belongTo map[uint64]int // by payload, the numbering of a message that was sent or repeated others
}

func (c *closedUp) observe(e scenarios.Event) {
	if e.Kind == scenarios.Restart || e.Kind == scenarios.Remove {
		delete(c.current, e.Key)
	}
	if e.Kind != scenarios.Send && e.Reason != engine.Duplicate {
		return
	}
	numbering, known := c.current[e.Key]
	if !known {
		numbering = len(c.sent)
		c.current[e.Key], c.sent = numbering, append(c.sent, nil)
	}
	c.belongTo[e.Payload] = numbering
	if e.Kind == scenarios.Send {
		c.sent[numbering] = c.sent[numbering].with(e.Pos, e.Count)
	}
}

// renumber returns false for a message that nothing could be done with.
func (c *closedUp) renumber(m scenarios.Message) (scenarios.Message, bool) {
	numbering, ok := c.belongTo[m.Payload]
	if !ok {
		return m, false
	}
	first, end := c.sent[numbering].below(m.Pos), c.sent[numbering].below(m.Pos+m.Count)
	return scenarios.Message{Pos: first, Count: end - first, Arrival: m.Arrival, Payload: m.Payload, Key: uint32(numbering)}, end > first
}

// rangesWithNoLimits returns what can be sent, renumbered as hindsight would.
func (d *data) rangesWithNoLimits() scenarios.Source {
	total := newPositions()
	closed := closedUp{current: map[uint32]int{}, belongTo: map[uint64]int{}}
	source := d.unlimitedSource()
	d.messages = d.replay(&source, func(e scenarios.Event) error {
		total.observe(e)
		closed.observe(e)
		return nil
	}).Pushed
	d.sendable, d.pushed = total.sent, total.pushed
	return scenarios.Source{Counted: true, Keyed: len(closed.sent) > 1, Messages: func(yield func(scenarios.Message) bool) {
		for m := range d.source.Messages {
			if m.Count == 0 {
				continue
			}
			if renumbered, ok := closed.renumber(m); ok && !yield(renumbered) {
				return
			}
		}
	}}
}

// waitForRanges finds the timeout that drops least. It can be longer than any message
// waits in hindsight, because a heartbeat starts the clock too.
func (d *data) waitForRanges() Settings {
	first, last := engine.Time(math.MaxInt64), engine.Time(math.MinInt64)
	for m := range d.source.Messages {
		first, last = min(first, m.Arrival), max(last, m.Arrival)
	}
	longest := Settings{Capacity: unlimited, MaxWait: roundUp(last.Sub(first))}
	return d.withLeastWait(longest, dropsNoMoreThan(longest))
}
