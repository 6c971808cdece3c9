package ring

import "math/rand/v2"

// tree is a treap: a search tree on positions that is also a heap on random
// priorities, which keeps it shallow whatever order the positions come in.
//
// Messages mostly come near its high end, and leave at its low end. So a search
// starts at the last node, and both take constant time on average.
type tree[T any] struct {
	Lowest      uint64 // the position of first, or None
	len         int
	first, last *node[T]

	spare  *node[T] // removed nodes for reuse, linked through parent
	spares int
}

type node[T any] struct {
	pos      uint64
	priority uint32
	parent   *node[T]
	child    [2]*node[T] // below, above
	slot     Slot[T]
}

const below, above = 0, 1

func side(isAbove bool) int {
	if isAbove {
		return above
	}
	return below
}

// search returns the node of pos, or else the one that would be its parent. The tree is not empty.
func (t *tree[T]) search(pos uint64) *node[T] {
	n := t.last
	for n.parent != nil && n.parent.pos >= pos {
		n = n.parent
	}
	for n.pos != pos && n.child[side(pos > n.pos)] != nil {
		n = n.child[side(pos > n.pos)]
	}
	return n
}

func (t *tree[T]) find(pos uint64) *node[T] {
	if t.len > 0 {
		if n := t.search(pos); n.pos == pos {
			return n
		}
	}
	return nil
}

// insert returns the slot to fill, or nil if pos is held.
func (t *tree[T]) insert(pos uint64) *Slot[T] {
	var parent *node[T]
	if t.len > 0 {
		if parent = t.search(pos); parent.pos == pos {
			return nil
		}
	}
	n := t.spare
	if n == nil {
		n = new(node[T])
	} else {
		t.spare = n.parent
		t.spares--
	}
	n.pos, n.priority = pos, rand.Uint32()
	n.hangFrom(parent)
	for n.parent != nil && n.parent.priority < n.priority {
		n.rotateUp()
	}
	if pos < t.Lowest {
		t.first, t.Lowest = n, pos
	}
	if t.len++; t.last == nil || pos > t.last.pos {
		t.last = n
	}
	return &n.slot
}

func (t *tree[T]) remove(n *node[T]) {
	if n == t.first {
		if t.first, t.Lowest = n.next(), None; t.first != nil {
			t.Lowest = t.first.pos
		}
	}
	if n == t.last {
		t.last = n.neighbour(below)
	}
	for n.child[below] != nil && n.child[above] != nil {
		n.child[side(n.child[above].priority > n.child[below].priority)].rotateUp()
	}
	if heir := n.child[side(n.child[below] == nil)]; heir != nil {
		heir.hangFrom(n.parent)
	} else if n.parent != nil {
		n.parent.child[side(n.pos > n.parent.pos)] = nil
	}
	*n = node[T]{parent: t.spare}
	t.spare = n
	t.spares++
	t.len--
}

// keepSpares lets go of the spare nodes if there are more than limit.
func (t *tree[T]) keepSpares(limit int) {
	if t.spares > limit {
		t.spare, t.spares = nil, 0
	}
}

func (n *node[T]) hangFrom(parent *node[T]) {
	if n.parent = parent; parent != nil {
		parent.child[side(n.pos > parent.pos)] = n
	}
}

// rotateUp makes n the parent of its parent.
func (n *node[T]) rotateUp() {
	parent := n.parent
	own := side(n.pos > parent.pos)
	inner := n.child[1-own]
	if parent.child[own] = inner; inner != nil {
		inner.parent = parent
	}
	n.hangFrom(parent.parent)
	n.child[1-own], parent.parent = parent, n
}

func (n *node[T]) next() *node[T] { return n.neighbour(above) }

// neighbour returns the nearest node on one side, or nil.
func (n *node[T]) neighbour(toward int) *node[T] {
	if near := n.child[toward]; near != nil {
		for near.child[1-toward] != nil {
			near = near.child[1-toward]
		}
		return near
	}
	for n.parent != nil && n.parent.child[toward] == n {
		n = n.parent
	}
	return n.parent
}
