package sort

import "hash/maphash"

const recentLines = 50_000

// recent remembers the hashes of at least the latest recentLines lines, and at most twice as many.
type recent struct {
	seed         maphash.Seed
	newer, older map[uint64]bool
}

func newRecent() *recent {
	return &recent{seed: maphash.MakeSeed(), newer: map[uint64]bool{}, older: map[uint64]bool{}}
}

// add reports whether the text was there already.
func (r *recent) add(text string) bool {
	hash, before := maphash.String(r.seed, text), len(r.newer)
	r.newer[hash] = true
	isKnown := len(r.newer) == before || r.older[hash]
	if len(r.newer) == recentLines {
		clear(r.older)
		r.newer, r.older = r.older, r.newer
	}
	return isKnown
}
