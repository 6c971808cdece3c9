package tune

import (
	"cmp"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/bytime"
	"github.com/reseq/reseq/internal/extra"
)

// The pace of a stream is estimated from this many of its first messages.
const pacedMessages = 100_000

// supportedWait returns the shortest wait that the data can justify. The data cannot show a delay below the resolution of its
// clock. If it is in order, it shows only that the delays differ by less than the time between two messages.
func (d *data) supportedWait() time.Duration {
	var (
		step   time.Duration
		gaps   []time.Duration
		before *engine.Time
		latest = map[uint32]engine.Time{}
	)
	for m := range Head(pacedMessages, &d.source, d.source.Messages) {
		if before == nil {
			before = new(m.Arrival)
		}
		step, *before = gcd(step, m.Arrival.Sub(*before).Abs()), m.Arrival
		if !d.isInOrder || extra.Covers(d.source.Counted, m.Count) == 0 {
			continue
		}
		if last, isKnown := latest[m.Key]; isKnown && m.Arrival > last {
			gaps = append(gaps, m.Arrival.Sub(last))
		}
		latest[m.Key] = m.Arrival
	}
	if len(gaps) == 0 {
		return roundUp(cmp.Or(step, time.Millisecond))
	}
	slices.Sort(gaps)
	return roundUp(gaps[len(gaps)/2])
}

func gcd(a, b time.Duration) time.Duration {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (d *data) basisOfWait() string {
	if bytime.LacksArrivals(&d.source) {
		return ""
	}
	return " The max wait follows the usual time between two messages, as far as the objective allows."
}

// waitAtLeast keeps the search from any shorter wait.
func (d *data) waitAtLeast(wait time.Duration) {
	d.leastWait, d.longestWait = wait, max(d.longestWait, wait)
}
