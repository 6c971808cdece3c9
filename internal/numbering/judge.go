package numbering

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// nearMessages is the most disorder that needs no second look, and how far into a numbering its beginning reaches.
	nearMessages = 10
	// A row is judged by so many of those that follow it, at most.
	mostEvidence = 4096
	// The scale of a stream is estimated from about so many rows.
	sampledRows = 256
	// A step is measured from the nearest of so many arrivals before it, which may be of several feeds.
	neighbours = 4
	// No position within so many messages of the stream is an outlier.
	leastFar = 64
	// A silence of so many usual intervals is a pause.
	pauseIntervals = 16
)

// judge takes the arrivals of one key and epoch at a time, and keeps its memory for the next.
type judge struct {
	Options
	found    *Findings
	arrivals []arrival
	verdicts []verdict
	scale    *scale // nil until it is needed

	numbering uint32
	current   stretch
	// old is where the numbering before the latest restart stood, while its stragglers may still come.
	old      stretch
	hasOld   bool
	oldHeard int // the index of its latest arrival
	// lag is the furthest that a second feed has been seen to follow the first.
	lag uint64
	// No jump back of up to calmDistance is looked into again before the arrival calmUntil.
	calmUntil    int
	calmDistance uint64
	firstLowest  uint64 // of the first numbering
}

type verdict struct {
	numbering uint32
	isOutlier bool
}

// stretch is what one numbering has covered.
type stretch struct {
	lowest, front uint64 // front is the position after the highest
	began, taken  int    // the index of its first arrival, and how many it has had
}

func (s stretch) distanceTo(pos uint64) uint64 {
	return distance(pos, min(max(pos, s.lowest), s.front))
}

func distance(a, b uint64) uint64 { return max(a, b) - min(a, b) }

// judge unwraps the arrivals, and gives each a verdict.
func (j *judge) judge(arrivals []arrival) {
	var unclear []int
	if j.found.Wrap != 0 {
		unclear = j.found.unwrap(arrivals, j.First)
	}
	if cap(j.verdicts) < len(arrivals) {
		j.verdicts = allocate[verdict](j.Memory, len(arrivals))
	}
	verdicts := j.verdicts[:len(arrivals)]
	*j = judge{Options: j.Options, found: j.found, arrivals: arrivals, verdicts: verdicts, firstLowest: math.MaxUint64 - 1}
	for i := range arrivals {
		j.verdicts[i] = j.take(i)
	}
	j.settleOutliers()
	for _, i := range unclear {
		if j.verdicts[i].numbering == j.verdicts[i-1].numbering {
			j.doubt(i, arrivals[i-1].pos)
		}
	}
}

func (j *judge) take(i int) verdict {
	a := j.arrivals[i]
	switch {
	case j.hasOld && j.isStraggler(i):
		j.old.front = max(j.old.front, a.end())
		return verdict{numbering: j.numbering - 1}
	case j.current.taken > 0 && j.restartsAt(i):
		j.restart(i)
	case !a.isHeartbeat() && !j.HasNoOutliers && j.isOutlier(i):
		return verdict{j.numbering, true}
	}
	c := &j.current
	if c.taken == 0 {
		*c = stretch{lowest: a.pos, front: a.end(), began: i}
	}
	c.lowest, c.front = min(c.lowest, a.pos), max(c.front, a.end())
	c.taken++
	if j.numbering == 0 {
		j.firstLowest = min(j.firstLowest, a.pos)
	}
	return verdict{numbering: j.numbering}
}

// start returns where the stream starts, and what is taken off its positions so that the first round keeps the counter's own numbers.
func (j *judge) start() (first, rounds uint64) {
	bits := j.found.Wrap
	first = j.firstLowest
	if j.First != nil {
		first = *j.First
		if bits != 0 {
			first += 1 << bits
		}
	}
	// Behind a live Unwrapper no restart lands on 0, where the engine expects one. So it must not here.
	if bits != 0 && j.numbering == 0 {
		rounds = min(first, slices.MinFunc(j.arrivals, byPosition).pos) >> bits << bits
	}
	return first - rounds, rounds
}

// shown returns a position as it stands in the recording.
func (j *judge) shown(pos uint64) uint64 {
	if j.found.Wrap == 0 {
		return pos
	}
	return pos % (1 << j.found.Wrap)
}

func (j *judge) doubt(i int, from uint64) {
	if j.found.Doubt == "" && j.MaxBack == 0 {
		j.found.Doubt = fmt.Sprintf("at row %d the positions go back from %d to %d and go on from there, which may be copies or new messages",
			j.arrivals[i].row+1, j.shown(from), j.shown(j.arrivals[i].pos))
	}
}

// scale is what is usual in a stream.
type scale struct {
	// These are distances in positions. Disorder stays within near, and what is further than far from its neighbours stands alone.
	message, near, far uint64
	fall               uint64 // how far one arrival in four is below the one before
	// interval is the median time between two arrivals, and pause the least that interrupts them.
	interval, pause time.Duration
}

func (j *judge) usual() *scale {
	if j.scale != nil {
		return j.scale
	}
	const farSteps = 16
	var counts, steps, falls []uint64
	var intervals []time.Duration
	for i := 1; i < len(j.arrivals); i += 1 + len(j.arrivals)/sampledRows {
		a, step := j.arrivals[i], uint64(math.MaxUint64)
		for _, before := range j.arrivals[max(i-neighbours, 0):i] {
			if before.pos != a.pos {
				step = min(step, distance(a.pos, before.pos))
			}
		}
		if step != math.MaxUint64 {
			steps = append(steps, step)
		}
		falls = append(falls, j.arrivals[i-1].pos-min(j.arrivals[i-1].pos, a.pos))
		if !a.isHeartbeat() {
			counts = append(counts, a.count)
		}
		if interval := a.at.Sub(j.arrivals[i-1].at); interval > 0 {
			intervals = append(intervals, interval)
		}
	}
	// The step to the nearest of the latest positions is about a seventh of the disorder, and takes no notice of a second feed's lag.
	count, step := max(quantile(counts, 0.5), 1), quantile(steps, 0.75)
	j.scale = &scale{
		near: times(nearMessages, max(count, step)), far: max(times(leastFar, count), times(farSteps, step)),
		message: max(count, quantile(steps, 0.1)), fall: quantile(falls, 0.75), interval: quantile(intervals, 0.5),
	}
	j.scale.pause = max(pauseIntervals*min(j.scale.interval, math.MaxInt64/pauseIntervals), 2*min(quantile(intervals, 0.9), math.MaxInt64/2), 1)
	return j.scale
}

func (j *judge) followsPause(i int) bool {
	return i > 0 && j.arrivals[i].at.Sub(j.arrivals[i-1].at) >= j.usual().pause
}

// following returns up to n of the arrivals after i.
func (j *judge) following(i, n int) []arrival { return j.arrivals[i+1 : min(i+1+n, len(j.arrivals))] }

// quantile sorts the values. It is zero if there are none.
func quantile[N cmp.Ordered](values []N, share float64) N {
	if len(values) == 0 {
		return *new(N)
	}
	slices.Sort(values)
	return values[int(share*float64(len(values)-1))]
}

// times stops at 2^64-1.
func times(n, positions uint64) uint64 { return n * min(positions, math.MaxUint64/n) }

func byPosition(a, b arrival) int { return cmp.Compare(a.pos, b.pos) }
