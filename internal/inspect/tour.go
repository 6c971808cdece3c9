package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reseq/reseq/internal/format"
)

// tour is the partitions, or the workers, that one stream was on.
type tour struct {
	stays    []stay // in order of arrival
	visits   int
	overlaps bool // one overtook another
}

type stay struct {
	place           uint32
	lowest, highest uint64
}

func (t *tour) visit(place uint32, pos uint64) {
	t.visits++
	if last := len(t.stays) - 1; last >= 0 && t.stays[last].place == place {
		t.stays[last].lowest, t.stays[last].highest = min(t.stays[last].lowest, pos), max(t.stays[last].highest, pos)
	} else {
		t.stays = append(t.stays, stay{place, pos, pos})
	}
}

// ranges returns one stay for each place, with all its positions, the lowest first.
func (t *tour) ranges() (ranges []stay) {
	for _, s := range slices.SortedFunc(slices.Values(t.stays), func(a, b stay) int { return cmp.Compare(a.place, b.place) }) {
		if last := len(ranges) - 1; last >= 0 && ranges[last].place == s.place {
			ranges[last].lowest, ranges[last].highest = min(ranges[last].lowest, s.lowest), max(ranges[last].highest, s.highest)
		} else {
			ranges = append(ranges, s)
		}
	}
	slices.SortFunc(ranges, func(a, b stay) int { return cmp.Compare(a.lowest, b.lowest) })
	return ranges
}

// returns reports whether, by position, the stream came back to a place that it had left.
// The order of arrival would not do: it says nothing between partitions.
func (t *tour) returns() bool {
	if len(t.stays) < 2 {
		return false
	}
	ranges := t.ranges()
	for i := 1; i < len(ranges); i++ {
		if ranges[i].lowest < ranges[i-1].highest {
			return true
		}
	}
	return false
}

// alternates tells a pool, which changes places every few messages, from rebalances that hand a key there and back.
func (t *tour) alternates() bool {
	const longestMeanStay = 8
	return t.visits <= longestMeanStay*len(t.stays) && t.returns()
}

func (t *tour) describe(kind string, names []string) string {
	var parts []string
	for i, r := range t.ranges() {
		if i == examplesShown {
			parts = append(parts, "…")
			break
		}
		positions := fmt.Sprint(r.lowest)
		if r.highest > r.lowest {
			positions += fmt.Sprint(" to ", r.highest)
		}
		parts = append(parts, fmt.Sprintf("%s on %s %s", positions, kind, format.Key(names[r.place])))
	}
	return strings.Join(parts, ", ")
}
