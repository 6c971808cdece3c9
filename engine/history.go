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
type gap struct {
	first, end uint64
	since      Time // when a later message first showed it; only known with AdaptLate
}

// reset forgets everything, and keeps the memory.
func (h *history) reset(first uint64) { *h = history{gaps: h.gaps[:0], horizon: first, settled: first} }

// at counts from the oldest.
func (h *history) at(i int) gap { return h.gaps[(h.oldest+i)%rememberedGaps] }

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
	_, skipped := h.find(pos)
	return skipped || pos < h.horizon
}

// find returns the remembered gap that pos lies in.
func (h *history) find(pos uint64) (gap, bool) {
	if pos >= h.settled || pos < h.horizon {
		return gap{}, false
	}
	found := h.at(sort.Search(len(h.gaps), func(i int) bool { return h.at(i).end > pos }))
	return found, found.first <= pos
}
