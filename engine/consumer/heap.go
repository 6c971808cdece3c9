package consumer

// laneHeap has the lowest rank first: a serial, or a time. It is written out,
// because internal/heap, whose items are twice as large, takes 30 to 75% longer for it.
type laneHeap[T any] []rankedLane[T]

type rankedLane[T any] struct {
	rank int64
	lane *lane[T]
}

func (l *lane[T]) enter(h *laneHeap[T], rank int64) {
	l.leaveLine()
	l.heap, *h = h, append(*h, rankedLane[T]{})
	h.siftUp(len(*h)-1, rankedLane[T]{rank, l})
}

// leaveLine takes a lane out of its heap, or from among the ready ones.
func (l *lane[T]) leaveLine() {
	l.readyAt = 0
	if l.heap != nil {
		l.heap.remove(l.index)
		l.heap = nil
	}
}

// remove moves the hole to the bottom, where the last element is likely to belong.
func (h *laneHeap[T]) remove(hole int) {
	all, end := *h, len(*h)-1
	last := all[end]
	all[end], *h = (rankedLane[T]{}), all[:end]
	if hole == end {
		return
	}
	for child := 2*hole + 1; child < end; hole, child = child, 2*child+1 {
		if child+1 < end && all[child+1].rank < all[child].rank {
			child++
		}
		all.place(hole, all[child])
	}
	all.siftUp(hole, last)
}

func (h laneHeap[T]) siftUp(hole int, r rankedLane[T]) {
	for ; hole > 0 && r.rank < h[(hole-1)/2].rank; hole = (hole - 1) / 2 {
		h.place(hole, h[(hole-1)/2])
	}
	h.place(hole, r)
}

func (h laneHeap[T]) place(i int, r rankedLane[T]) { h[i], r.lane.index = r, i }
