package adapt

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/reseq/reseq/engine/internal/history"
	"github.com/reseq/reseq/ringbuf"
)

// MostHalvings bounds the Halvings of a sample and of its gaps.
const MostHalvings = 32

const mostSampled = 1 << 14

// Sample has some of the gaps that have left a stream's history, and are younger than the ceiling.
// Below the history's horizon, only a message in one of them is known to be no duplicate.
type Sample struct {
	Gaps     []SampledGap // rising
	Halvings int          // of the chance that a new gap is sampled

	reserved []SampledGap // unless it is nil, Gaps moves through it
}

// Reserve gives an empty sample all the memory that it can need.
func (s *Sample) Reserve() { s.reserved = make([]SampledGap, 0, mostSampled+mostSampled/4) }

// Reset keeps only what was reserved.
func (s *Sample) Reset() { s.Gaps, s.Halvings = nil, 0 }

// Resume takes over the gaps of another sample.
func (s *Sample) Resume(from Sample) { s.Gaps, s.Halvings = from.Gaps, from.Halvings }

// SampledGap stands for 2^Halvings gaps.
type SampledGap struct {
	history.Gap
	Halvings int
}

// survives is as good as random, so that no pattern of loss can hide, and the same in every run.
func survives(g history.Gap, halvings int) bool {
	return bits.TrailingZeros64(rand.NewPCG(g.First, g.End).Uint64()) >= halvings
}

// Add also lets go of the gaps from before oldest.
func (s *Sample) Add(g history.Gap, oldest ringbuf.Time) {
	for len(s.Gaps) > 0 && s.Gaps[0].Since < oldest {
		s.Gaps = s.Gaps[1:]
	}
	switch {
	case len(s.Gaps) >= mostSampled:
		s.halve()
	case len(s.Gaps) < mostSampled/4 && s.Halvings > 0:
		s.Halvings--
	}
	if survives(g, s.Halvings) {
		if len(s.Gaps) == cap(s.Gaps) && s.reserved != nil {
			s.Gaps = append(s.reserved, s.Gaps...)
		}
		s.Gaps = append(s.Gaps, SampledGap{g, s.Halvings})
	}
}

func (s *Sample) halve() {
	s.Halvings = min(s.Halvings+1, MostHalvings)
	s.Gaps = slices.DeleteFunc(s.Gaps, func(g SampledGap) bool { return !survives(g.Gap, s.Halvings) })
	for i := range s.Gaps {
		s.Gaps[i].Halvings = max(s.Gaps[i].Halvings, s.Halvings)
	}
}

// Find returns the sampled gap that pos lies in, and for how many messages one in it counts, which is zero if there is none.
func (s *Sample) Find(pos uint64) (_ history.Gap, weight int) {
	i := sort.Search(len(s.Gaps), func(i int) bool { return s.Gaps[i].End > pos })
	if i == len(s.Gaps) || pos < s.Gaps[i].First {
		return history.Gap{}, 0
	}
	return s.Gaps[i].Gap, int(min(uint64(1)<<s.Gaps[i].Halvings, lateInWindow))
}
