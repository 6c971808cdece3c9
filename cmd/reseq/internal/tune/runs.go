package tune

import "sort"

// runs is a set of positions that were added in rising order.
type runs []run

type run struct {
	first, count uint64
	before       uint64 // how many the earlier runs have
}

func (r runs) with(first, count uint64) runs {
	if len(r) == 0 {
		return runs{{first, count, 0}}
	}
	last := &r[len(r)-1]
	if last.first+last.count == first {
		last.count += count
		return r
	}
	return append(r, run{first, count, last.before + last.count})
}

// below returns how many of the positions are lower than pos.
func (r runs) below(pos uint64) uint64 {
	i := sort.Search(len(r), func(i int) bool { return r[i].first > pos }) - 1
	if i < 0 {
		return 0
	}
	return r[i].before + min(pos-r[i].first, r[i].count)
}
