package numbering

import (
	"math/bits"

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
	// falls are the steps from the top to the bottom, less those back.
	falls int
	// isFollowed says that after some fall the counter goes on from there, so that it was no mere copy.
	isFollowed bool
}

func (s *seams) usualStep() uint64 { return s.risen / max(s.rises, 1) }

func (s *seams) add(arrivals []arrival) {
	front := uint64(0) // the highest counter of the round
	for i, a := range arrivals {
		s.end = max(s.end, a.end())
		if i == 0 || a.epoch != arrivals[i-1].epoch {
			front = a.pos
			continue
		}
		if ahead := (a.pos - front) % s.round; ahead > 0 && ahead < s.round/4 {
			s.rises++
			s.risen += ahead
			front = a.pos
		}
		s.steps++
		before := arrivals[i-1].pos
		switch step := (a.pos - before) % s.round; {
		case step > s.round/4 && step < s.round-s.round/4:
			s.wideSteps++
		case a.pos < before && before-a.pos > s.round/2:
			s.falls++
			s.isFollowed = s.isFollowed || s.goesOn(arrivals, i)
		case a.pos > before && a.pos-before > s.round/2:
			s.falls--
		}
	}
}

// goesOn reports whether the arrival after a fall is followed by another at the bottom, or is lower than the first.
func (s *seams) goesOn(arrivals []arrival, i int) bool {
	return i+1 < len(arrivals) && arrivals[i+1].pos < s.round/2 || arrivals[i].pos < arrivals[0].pos && arrivals[0].pos > s.round/2
}
