package numbering

import (
	"math"
	"math/bits"
	"slices"

	"github.com/reseq/reseq/internal/setting"
)

// findWrap returns the width of a counter that is seen to wrap, or 0. Only one width can fit: that of the highest position.
func findWrap(byKey [][]arrival, highest uint64) int {
	width := bits.Len64(highest)
	if width < setting.MinWrap || width > setting.MaxWrap {
		return 0
	}
	s := seams{round: 1 << width}
	for _, arrivals := range byKey {
		s.add(arrivals)
	}
	// A sender that restarts near a power of two leaves the top of the range unused. So does a burst of losses, and
	// that is the likelier cause if the width is a common one.
	unused := s.round - min(s.end, s.round)
	reachesTop := unused <= 3*s.usualStep() || width%8 == 0 && unused < min(s.round/32, 256) && (width > 8 || s.falls == 1)
	takesSmallSteps := 10*s.wideSteps <= s.steps
	if s.falls > 0 && s.isFollowed && reachesTop && takesSmallSteps {
		return width
	}
	return 0
}

// seams sums up the steps from row to row, if the counter were to wrap at round.
type seams struct {
	round            uint64
	end              uint64 // of the highest range
	steps, wideSteps int
	rises, risen     uint64 // how often the front of a key rose, and by how much in all
	falls            int    // how often the counters went round
	// isFollowed says that after some fall the counter goes on from there, so that it was no mere copy.
	isFollowed bool
}

func (s *seams) usualStep() uint64 { return s.risen / max(s.rises, 1) }

func (s *seams) add(arrivals []arrival) {
	var latest [neighbours]int64 // unwrapped
	var lowest, front int64
	shift, began := 64-bits.TrailingZeros64(s.round), 0
	rounds := func(unwrapped int64) int { return int(unwrapped >> (64 - shift)) }
	for i, a := range arrivals {
		s.end = max(s.end, a.end())
		if i == 0 || a.epoch != arrivals[i-1].epoch {
			s.falls += rounds(front) - rounds(lowest)
			lowest, front = int64(a.pos), int64(a.pos)
			latest[0], began = front, i
			continue
		}
		from, step := int64(0), int64(math.MaxInt64)
		for _, before := range latest[:min(i-began, neighbours)] {
			if nearest := (int64(a.pos) - before) << shift >> shift; max(nearest, -nearest) < max(step, -step) {
				from, step = before, nearest
			}
		}
		pos := from + step
		latest[(i-began)%neighbours] = pos
		s.steps++
		if uint64(max(step, -step)) > s.round/8 {
			s.wideSteps++
			continue
		}
		if pos > front && uint64(pos-front) < s.round/8 {
			s.rises++
			s.risen += uint64(pos - front)
		}
		if rounds(pos) > rounds(from) {
			s.isFollowed = s.isFollowed || s.goesOn(arrivals, i)
		}
		lowest, front = min(lowest, pos), max(front, pos)
	}
	s.falls += rounds(front) - rounds(lowest)
}

// goesOn reports whether the arrival after a fall is followed by another at the bottom, or is lower than the first.
func (s *seams) goesOn(arrivals []arrival, i int) bool {
	next := arrivals[i+1 : min(i+1+neighbours, len(arrivals))]
	return slices.ContainsFunc(next, func(a arrival) bool { return a.pos < s.round/8 }) || arrivals[i].pos < arrivals[0].pos && arrivals[0].pos > s.round/2
}
