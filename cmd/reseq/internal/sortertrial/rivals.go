package sortertrial

import (
	"math"

	"github.com/tidwall/btree"

	"github.com/reseq/reseq/engine"
)

type stamped[V any] struct {
	at    engine.Time
	value V
}

// sortedSlice holds items[head:]. A short insert shifts as it compares, and a long one moves the shorter side.
type sortedSlice[V any] struct {
	items []stamped[V]
	head  int
	send  func(engine.Time, V)
}

func (s *sortedSlice[V]) Push(at engine.Time, value V, upTo engine.Time) {
	const shortInsert = 64
	if len(s.items) == cap(s.items) {
		s.makeRoom()
	}
	i := len(s.items)
	if i-s.head > shortInsert && s.items[i-shortInsert].at > at {
		i = s.openFarGap(at)
	} else {
		s.items = s.items[:i+1]
		for items := s.items; i > s.head && items[i-1].at > at; i-- {
			items[i] = items[i-1]
		}
	}
	s.items[i] = stamped[V]{at, value}
	s.SendUpTo(upTo)
}

// makeRoom leaves some at both ends.
func (s *sortedSlice[V]) makeRoom() {
	const least = 64
	held := s.items[s.head:]
	if cap(s.items) < 2*len(held)+least {
		s.items = make([]stamped[V], 0, 3*len(held)+least)
	}
	s.head = (cap(s.items) - len(held)) / 4
	s.items = append(s.items[:s.head], held...)
}

// openFarGap needs a time that is before the last one held.
func (s *sortedSlice[V]) openFarGap(at engine.Time) (index int) {
	if s.head == 0 {
		s.makeRoom()
	}
	held := s.items[s.head:]
	before := 0
	for n := len(held); n > 1; n -= n / 2 {
		var step int // the compiler emits no branch for this
		if held[before+n/2-1].at <= at {
			step = n / 2
		}
		before += step
	}
	if 2*before >= len(held) {
		s.items = s.items[:len(s.items)+1]
		copy(s.items[s.head+before+1:], held[before:])
		return s.head + before
	}
	s.head--
	copy(s.items[s.head:], held[:before])
	return s.head + before
}

func (s *sortedSlice[V]) SendUpTo(upTo engine.Time) {
	for ; s.head < len(s.items) && s.items[s.head].at <= upTo; s.head++ {
		s.send(s.items[s.head].at, s.items[s.head].value)
	}
}

// timeTree is tuned as package btreebuf is: its keys fall as times rise, its nodes hold only indexes, and a sentinel keeps its root.
// Each time maps to the last of its messages, which are linked in a circle, so that a push takes one descent.
type timeTree[V any] struct {
	tree   *btree.Map[engine.Time, int]
	links  []link[V]
	free   []int
	lowest engine.Time
	send   func(engine.Time, V)
}

type link[V any] struct {
	stamped[V]
	next int
}

const sentinelTime = math.MaxInt64

func newTimeTree[V any](send func(engine.Time, V)) *timeTree[V] {
	const degree = 32
	t := &timeTree[V]{tree: btree.NewMap[engine.Time, int](degree), lowest: sentinelTime, send: send}
	t.tree.Set(^t.lowest, 0)
	return t
}

func (t *timeTree[V]) Push(at engine.Time, value V, upTo engine.Time) {
	added := len(t.links)
	if n := len(t.free); n > 0 {
		added, t.free = t.free[n-1], t.free[:n-1]
	} else {
		t.links = append(t.links, link[V]{})
	}
	t.links[added] = link[V]{stamped[V]{at, value}, added}
	at = min(at, sentinelTime-1)
	if last, isTie := t.tree.Set(^at, added); isTie {
		t.links[added].next, t.links[last].next = t.links[last].next, added
	}
	t.lowest = min(t.lowest, at)
	t.SendUpTo(upTo)
}

func (t *timeTree[V]) SendUpTo(upTo engine.Time) {
	for t.lowest <= upTo && t.lowest != sentinelTime {
		_, last, _ := t.tree.PopMax()
		for i, isDone := last, false; !isDone; isDone = i == last {
			i = t.links[i].next
			t.free = append(t.free, i)
			t.send(t.links[i].at, t.links[i].value)
		}
		key, _, _ := t.tree.Max()
		t.lowest = ^key
	}
}
