package inspect

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/scenarios"
)

const (
	defaultJump = 10 // messages
	// After a change of epoch, the previous one still counts as itself for at least this long.
	leastGrace = time.Minute
	// A restart is judged by up to this many arrivals from the jump on, and at least by three.
	mostEvidence, leastEvidence = 256, 3
)

// restartFinder cuts a key's arrivals into streams, each numbered by itself.
type restartFinder struct {
	grace time.Duration
	// A restart jumps back by more than back, and lands within near of the beginning. Zero: only epochs count.
	back, near uint64
}

func newRestartFinder(source *scenarios.Source) restartFinder {
	c := source.Config
	f := restartFinder{grace: max(leastGrace, cmp.Or(c.EpochGrace, c.MaxWait))}
	// Behind a broker, a key that goes back to its beginning is far more likely replayed.
	if len(source.Partitions)+len(source.Workers) == 0 || c.MaxJump != 0 || c.MaxBack != 0 {
		f.near = cmp.Or(c.MaxJump, defaultJump*min(usualCount(source), math.MaxUint64/defaultJump))
		f.back = cmp.Or(c.MaxBack, f.near)
	}
	return f
}

// usualCount is the median of the positions that the first messages cover.
func usualCount(source *scenarios.Source) uint64 {
	const sampled = 1000
	var counts []uint64
	for m := range source.Messages {
		if count := extra.Covers(source.Counted, m.Count); count > 0 {
			counts = append(counts, count)
		}
		if len(counts) == sampled {
			break
		}
	}
	if len(counts) == 0 {
		return 1
	}
	slices.Sort(counts)
	return counts[len(counts)/2]
}

// streams rearranges the arrivals, and counts the restarts in t.
func (f restartFinder) streams(arrivals []arrival, t *tally) iter.Seq[stream] {
	return func(yield func(stream) bool) {
		for rest := arrivals; len(rest) > 0; {
			var epoch []arrival
			if epoch, rest = f.cutEpoch(rest); len(rest) > 0 {
				t.Restarts++
			}
			messages := moveToFront(epoch, func(a arrival) bool { return !a.isHeartbeat() })
			s := stream{epoch[:messages], epoch[messages:]}
			for old, later := f.cutAtRestart(s.messages); len(later) > 0; old, later = f.cutAtRestart(s.messages) {
				t.Restarts++
				t.UnannouncedRestarts++
				ofOld, ofLater := cutHeartbeats(s.heartbeats, old, later)
				if !yield(stream{old, ofOld}) {
					return
				}
				s = stream{later, ofLater}
			}
			if !yield(s) {
				return
			}
		}
	}
}

// cutHeartbeats gives each heartbeat around a restart to the numbering that it is nearer to.
func cutHeartbeats(heartbeats, old, later []arrival) (ofOld, ofLater []arrival) {
	if len(heartbeats) == 0 {
		return nil, nil
	}
	_, oldEnd := stream{messages: old}.bounds()
	later = later[:min(len(later), mostEvidence)]
	around := func(index uint32) int {
		return sort.Search(len(heartbeats), func(i int) bool { return heartbeats[i].index > index })
	}
	from, to := around(min(old[len(old)-1].index, later[0].index)), around(later[len(later)-1].index+1)
	front := later[0].pos
	from += moveToFront(heartbeats[from:to], func(h arrival) bool {
		for ; len(later) > 0 && later[0].index < h.index; later = later[1:] {
			front = max(front, later[0].last)
		}
		return front < oldEnd && h.pos > front+(oldEnd-front)/2+1
	})
	return heartbeats[:from], heartbeats[from:]
}

func (f restartFinder) cutEpoch(arrivals []arrival) (first, rest []arrival) {
	old := arrivals[0].epoch
	change := slices.IndexFunc(arrivals, func(a arrival) bool { return a.epoch != old })
	if change < 0 {
		return arrivals, nil
	}
	end, current := change, arrivals[change]
	for end < len(arrivals) && arrivals[end].at.Sub(current.at) <= f.grace && (arrivals[end].epoch == old || arrivals[end].epoch == current.epoch) {
		end++
	}
	change += moveToFront(arrivals[change:end], func(a arrival) bool { return a.epoch == old })
	return arrivals[:change], arrivals[change:]
}

// cutAtRestart looks for a jump back to the beginning of the numbering, after which the old numbering does not continue.
func (f restartFinder) cutAtRestart(arrivals []arrival) (first, rest []arrival) {
	lowest, highest := uint64(math.MaxUint64), uint64(0)
	for i, a := range arrivals {
		if f.back > 0 && a.last < highest && highest-a.last > f.back && a.pos-min(a.pos, lowest) <= f.near {
			distance := highest - a.pos
			evidence := covering(arrivals[i:], distance/2)
			isOld := func(b arrival) bool { return b.last > highest-distance/4 }
			if f.isRestart(arrivals[:i], evidence, isOld, lowest) {
				i += moveToFront(evidence, isOld)
				return arrivals[:i], arrivals[i:]
			}
		}
		lowest, highest = min(lowest, a.pos), max(highest, a.last)
	}
	return arrivals, nil
}

// covering returns the first arrivals, enough to cover the given number of
// positions, within the limits on how many a restart is judged by.
func covering(arrivals []arrival, positions uint64) []arrival {
	n := 0
	for ; n < min(len(arrivals), mostEvidence) && (positions > 0 || n < leastEvidence); n++ {
		positions -= min(positions, arrivals[n].count())
	}
	return arrivals[:n]
}

// isRestart tells a restart from mere lateness: its positions were used before, or lie far below all that were.
func (f restartFinder) isRestart(before, evidence []arrival, isOld func(arrival) bool, lowest uint64) bool {
	rises := evidence[len(evidence)-1].pos > evidence[0].pos
	if !rises || len(before) < leastEvidence || slices.ContainsFunc(evidence[len(evidence)*3/4:], isOld) {
		return false
	}
	beginning := before[:min(len(before), 4*len(evidence))]
	reused, different := map[uint64]bool{}, map[uint64]bool{}
	for _, a := range evidence {
		if isOld(a) {
			continue
		}
		different[a.pos] = true
		wasUsed := slices.ContainsFunc(beginning, func(b arrival) bool { return b.pos <= a.pos && a.pos <= b.last })
		if wasUsed || a.pos < lowest && lowest-a.pos > f.near {
			reused[a.pos] = true
		}
	}
	return len(different) >= leastEvidence && 2*len(reused) > len(different)
}

// moveToFront keeps the order among those that it moves and among the others, and counts the former.
func moveToFront(arrivals []arrival, moves func(arrival) bool) int {
	var others []arrival
	moved := 0
	for _, a := range arrivals {
		if moves(a) {
			arrivals[moved] = a
			moved++
		} else {
			others = append(others, a)
		}
	}
	copy(arrivals[moved:], others)
	return moved
}
