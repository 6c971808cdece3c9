package engine

import "sort"

const rememberedGaps = 1024

// history remembers the latest skipped ranges, to tell late from duplicate.
type history struct {
	// gaps is a circular list, rising from index oldest.
	gaps   []gap
	oldest int
	// Positions below horizon are before the first, or no longer remembered.
	horizon uint64
	// No position from settled on was skipped.
	settled uint64
}

// gap is the positions from first up to, but not including, end.
type gap struct{ first, end uint64 }

func newHistory(first uint64) history { return history{horizon: first, settled: first} }

func (h *history) add(skipped gap) {
	h.settled = skipped.end
	if len(h.gaps) < rememberedGaps {
		h.gaps = append(h.gaps, skipped)
		return
	}
	h.horizon = h.gaps[h.oldest].end
	h.gaps[h.oldest] = skipped
	h.oldest = (h.oldest + 1) % rememberedGaps
}

// isLate reports whether pos is not known to have been taken before.
func (h *history) isLate(pos uint64) bool {
	if pos >= h.settled {
		return false
	}
	if pos < h.horizon {
		return true
	}
	at := func(i int) gap { return h.gaps[(h.oldest+i)%rememberedGaps] }
	return at(sort.Search(len(h.gaps), func(i int) bool { return at(i).end > pos })).first <= pos
}
