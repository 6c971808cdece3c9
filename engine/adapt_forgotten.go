package engine

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"sort"
)

const mostSampled, mostHalvings = 1 << 14, 32

// forgottenGaps samples the gaps that have left the history, and are younger than the ceiling.
// Below the history's horizon, only a message in one of them is known to be no duplicate.
type forgottenGaps struct {
	sample   []sampledGap // rising
	halvings int          // of the chance that a new gap is sampled
}

// sampledGap stands for 2^halvings gaps.
type sampledGap struct {
	gap
	halvings int
}

// survives is as good as random, so that no pattern of loss can hide, and the same in every run.
func (g gap) survives(halvings int) bool {
	return bits.TrailingZeros64(rand.NewPCG(g.first, g.end).Uint64()) >= halvings
}

// add also lets go of the gaps from before oldest.
func (f *forgottenGaps) add(g gap, oldest Time) {
	for len(f.sample) > 0 && f.sample[0].since < oldest {
		f.sample = f.sample[1:]
	}
	switch {
	case len(f.sample) >= mostSampled:
		f.halve()
	case len(f.sample) < mostSampled/4 && f.halvings > 0:
		f.halvings--
	}
	if g.survives(f.halvings) {
		f.sample = append(f.sample, sampledGap{g, f.halvings})
	}
}

func (f *forgottenGaps) halve() {
	f.halvings = min(f.halvings+1, mostHalvings)
	f.sample = slices.DeleteFunc(f.sample, func(g sampledGap) bool { return !g.survives(f.halvings) })
	for i := range f.sample {
		f.sample[i].halvings = max(f.sample[i].halvings, f.halvings)
	}
}

func (f *forgottenGaps) find(pos uint64) (sampledGap, bool) {
	if i := sort.Search(len(f.sample), func(i int) bool { return f.sample[i].end > pos }); i < len(f.sample) {
		return f.sample[i], f.sample[i].first <= pos
	}
	return sampledGap{}, false
}
