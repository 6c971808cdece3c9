package inspect

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/reseq/reseq/scenarios"
)

const (
	defaultJump = 10
	// After a change of epoch, the previous one still counts as itself for at least this long.
	leastGrace = time.Minute
	// A restart is judged by up to this many arrivals from the suspect on, and at least by three.
	mostEvidence, leastEvidence = 256, 3
)

// restartFinder cuts a key's arrivals into streams, each numbered by itself.
type restartFinder struct {
	grace time.Duration
	jump  uint64 // zero: only epochs count
}

func newRestartFinder(source *scenarios.Source) restartFinder {
	c := source.Config
	f := restartFinder{max(leastGrace, cmp.Or(c.EpochGrace, c.MaxWait)), c.MaxJump}
	// Behind a broker, a key that goes back to its beginning is far more likely replayed.
	if len(source.Partitions)+len(source.Workers) == 0 {
		f.jump = cmp.Or(f.jump, defaultJump)
	}
	return f
}

// streams rearranges the arrivals, and counts the restarts in t.
func (f restartFinder) streams(arrivals []arrival, t *tally) iter.Seq[[]arrival] {
	return func(yield func([]arrival) bool) {
		for rest := arrivals; len(rest) > 0; {
			var epoch []arrival
			if epoch, rest = f.cutEpoch(rest); len(rest) > 0 {
				t.Restarts++
			}
			for len(epoch) > 0 {
				var stream []arrival
				if stream, epoch = f.cutAtRestart(epoch); len(epoch) > 0 {
					t.Restarts++
					t.UnannouncedRestarts++
				}
				if !yield(stream) {
					return
				}
			}
		}
	}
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

// cutAtRestart looks for a jump back to the beginning of the numbering, which the old numbering does not outlive.
func (f restartFinder) cutAtRestart(arrivals []arrival) (first, rest []arrival) {
	lowest, highest := arrivals[0].pos, arrivals[0].pos
	for i, a := range arrivals {
		if f.jump > 0 && a.pos < highest && highest-a.pos > f.jump && a.pos-min(a.pos, lowest) <= f.jump {
			distance := highest - a.pos
			evidence := arrivals[i:min(i+int(max(min(distance/2, mostEvidence), leastEvidence)), len(arrivals))]
			isOld := func(b arrival) bool { return b.pos > highest-distance/4 }
			if f.isRestart(arrivals[:i], evidence, isOld, lowest) {
				i += moveToFront(evidence, isOld)
				return arrivals[:i], arrivals[i:]
			}
		}
		lowest, highest = min(lowest, a.pos), max(highest, a.pos)
	}
	return arrivals, nil
}

// isRestart tells a restart from mere lateness: its positions were used before, or lie far below all that were.
func (f restartFinder) isRestart(before, evidence []arrival, isOld func(arrival) bool, lowest uint64) bool {
	rises := evidence[len(evidence)-1].pos > evidence[0].pos
	if !rises || len(before) < leastEvidence || slices.ContainsFunc(evidence[len(evidence)*3/4:], isOld) {
		return false
	}
	beginning := map[uint64]bool{}
	for _, a := range before[:min(len(before), 4*len(evidence))] {
		beginning[a.pos] = true
	}
	reused, different := map[uint64]bool{}, map[uint64]bool{}
	for _, a := range evidence {
		if isOld(a) {
			continue
		}
		if different[a.pos] = true; beginning[a.pos] || a.pos < lowest && lowest-a.pos > f.jump {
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
