package numbering

import "github.com/reseq/reseq/engine"

// Unwrappers does what a program does in front of a keyed engine: it unwraps the counter of each key and epoch apart.
// Like the engine, it remembers one previous epoch.
type Unwrappers[K comparable] struct {
	bits  int
	first *uint64
	ofKey map[K]*[2]epochUnwrapper // the epoch that was used last is first
}

type epochUnwrapper struct {
	*engine.Unwrapper
	epoch uint64
}

// NewUnwrappers takes a width from 8 to 32 bits. first, unless nil, is the counter at which each stream starts.
func NewUnwrappers[K comparable](bits int, first *uint64) *Unwrappers[K] {
	return &Unwrappers[K]{bits, first, map[K]*[2]epochUnwrapper{}}
}

// Position puts the first counter of a stream in the second round, as an engine.Unwrapper does.
func (u *Unwrappers[K]) Position(key K, epoch, counter uint64) uint64 {
	pair := u.ofKey[key]
	if pair == nil {
		pair = new([2]epochUnwrapper)
		u.ofKey[key] = pair
	}
	if pair[0].epoch != epoch {
		pair[0], pair[1] = pair[1], pair[0]
	}
	if pair[0].Unwrapper == nil || pair[0].epoch != epoch {
		pair[0] = epochUnwrapper{newUnwrapper(u.bits, u.first), epoch}
	}
	return pair[0].Position(uint32(counter))
}

// Forget frees the memory of a key.
func (u *Unwrappers[K]) Forget(key K) { delete(u.ofKey, key) }

// Knows reports whether a key takes memory.
func (u *Unwrappers[K]) Knows(key K) bool { return u.ofKey[key] != nil }

func newUnwrapper(bits int, first *uint64) *engine.Unwrapper {
	unwrapper, _ := engine.NewUnwrapper(bits) // the width was checked
	if first != nil {
		unwrapper.Position(uint32(*first))
	}
	return unwrapper
}
