package engine

import "sync"

// spares keeps a few things for reuse, and more for the next burst or the collector.
type spares[T any] struct {
	kept    []*T
	surplus sync.Pool
}

const sparesKept = 256

// get returns nil if there is none.
func (s *spares[T]) get() (spare *T) {
	if last := len(s.kept) - 1; last >= 0 {
		spare, s.kept[last], s.kept = s.kept[last], nil, s.kept[:last]
	} else {
		spare, _ = s.surplus.Get().(*T)
	}
	return spare
}

func (s *spares[T]) put(spare *T) {
	if len(s.kept) < sparesKept {
		s.kept = append(s.kept, spare)
	} else {
		s.surplus.Put(spare)
	}
}
