package tune

import (
	"cmp"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
)

// The pace of a stream is estimated from this many of its first messages.
const pacedMessages = 100_000

// pace is when some messages arrive.
type pace struct {
	resolution time.Duration // of the clock
	interval   time.Duration // the median between two messages of a key
	span       time.Duration // from the first arrival to the last
}

func (d *data) pace() (p pace) {
	var (
		gaps          []time.Duration
		first, before engine.Time
		latest        = map[uint32]engine.Time{}
		rows          int
	)
	for m := range d.source.Messages {
		if rows++; rows == 1 {
			first, before = m.Arrival, m.Arrival
		}
		p.span = max(p.span, m.Arrival.Sub(first))
		if rows > pacedMessages {
			continue
		}
		p.resolution, before = gcd(p.resolution, m.Arrival.Sub(before).Abs()), m.Arrival
		if m.IsHeartbeat {
			continue
		}
		if last, isKnown := latest[m.Key]; isKnown && m.Arrival > last {
			gaps = append(gaps, m.Arrival.Sub(last))
		}
		latest[m.Key] = m.Arrival
	}
	if len(gaps) > 0 {
		slices.Sort(gaps)
		p.interval = gaps[len(gaps)/2]
	}
	return p
}

// supportedWait returns the shortest wait that the data can justify. The data cannot show a delay below the resolution of its
// clock. If it is in order, it shows only that the delays differ by less than the time between two messages.
func (d *data) supportedWait() time.Duration {
	p := d.pace()
	if d.isInOrder && p.interval > 0 {
		return roundUp(p.interval)
	}
	return roundUp(cmp.Or(p.resolution, time.Millisecond))
}

func gcd(a, b time.Duration) time.Duration {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (d *data) basisOfWait() string {
	if d.source.LacksArrivals {
		return ""
	}
	return " The max wait follows the usual time between two messages, as far as the objective allows."
}

// waitAtLeast keeps the search from any shorter wait.
func (d *data) waitAtLeast(wait time.Duration) {
	d.leastWait, d.longestWait = wait, max(d.longestWait, wait)
}
