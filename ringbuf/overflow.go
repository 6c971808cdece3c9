package ringbuf

import (
	"math"
	"math/rand/v2"
)

// noPosition is never stored, so it can stand for "none".
const noPosition = math.MaxUint64

// overflow is a treap: a search tree on positions that is also a heap on random
// priorities. That keeps it shallow whatever order the positions come in.
type overflow[T any] struct {
	root   *node[T]
	len    int
	lowest uint64 // noPosition when empty

	spare  *node[T] // removed nodes for reuse, linked through right
	spares int
}

type node[T any] struct {
	pos         uint64
	priority    uint32
	left, right *node[T]
	entry       [1]Entry[T] // an array, so that it can be handed out as a run
}

func newOverflow[T any]() overflow[T] { return overflow[T]{lowest: noPosition} }

// find returns the link that leads to pos, which is nil if pos is not held.
func (o *overflow[T]) find(pos uint64) **node[T] {
	link := &o.root
	for n := *link; n != nil && n.pos != pos; n = *link {
		link = n.toward(pos)
	}
	return link
}

func (o *overflow[T]) has(pos uint64) bool { return *o.find(pos) != nil }

// claim adds pos and returns its entry to be filled, or nil if pos is held.
func (o *overflow[T]) claim(pos uint64) *Entry[T] {
	if o.has(pos) {
		return nil
	}
	added := o.newNode()
	added.pos, added.priority = pos, rand.Uint32()
	link := &o.root
	for n := *link; n != nil && n.priority > added.priority; n = *link {
		link = n.toward(pos)
	}
	added.left, added.right = split(*link, pos)
	*link = added
	o.len++
	o.lowest = min(o.lowest, pos)
	return &added.entry[0]
}

// takeLowest removes the lowest entry. The result is valid until the next claim.
func (o *overflow[T]) takeLowest() []Entry[T] {
	if o.len == 0 {
		return nil
	}
	return o.unlink(o.find(o.lowest)).entry[:]
}

func (o *overflow[T]) remove(pos uint64) (entry Entry[T], ok bool) {
	link := o.find(pos)
	if *link == nil {
		return entry, false
	}
	n := o.unlink(link)
	entry, n.entry[0] = n.entry[0], entry
	return entry, true
}

func (o *overflow[T]) unlink(link **node[T]) *node[T] {
	removed := *link
	*link = join(removed.left, removed.right)
	removed.left, removed.right = nil, o.spare
	o.spare = removed
	o.spares++
	o.len--
	if removed.pos == o.lowest {
		o.lowest = noPosition
		for n := o.root; n != nil; n = n.left {
			o.lowest = n.pos
		}
	}
	return removed
}

func (o *overflow[T]) newNode() *node[T] {
	n := o.spare
	if n == nil {
		return new(node[T])
	}
	o.spare = n.right
	o.spares--
	return n
}

func (o *overflow[T]) clear() { o.root, o.len, o.lowest = nil, 0, noPosition }

// trim releases the spare nodes if there are more than limit.
func (o *overflow[T]) trim(limit int) {
	if o.spares > limit {
		o.spare, o.spares = nil, 0
	}
}

func (n *node[T]) toward(pos uint64) **node[T] {
	if pos < n.pos {
		return &n.left
	}
	return &n.right
}

func (n *node[T]) walk(yield func(uint64, Entry[T]) bool) bool {
	return n == nil || n.left.walk(yield) && yield(n.pos, n.entry[0]) && n.right.walk(yield)
}

// split divides a tree into the positions below pos and those above it.
func split[T any](n *node[T], pos uint64) (below, above *node[T]) {
	switch {
	case n == nil:
		return nil, nil
	case n.pos < pos:
		n.right, above = split(n.right, pos)
		return n, above
	default:
		below, n.left = split(n.left, pos)
		return below, n
	}
}

// join is the inverse of split.
func join[T any](below, above *node[T]) *node[T] {
	switch {
	case below == nil:
		return above
	case above == nil:
		return below
	case below.priority > above.priority:
		below.right = join(below.right, above)
		return below
	default:
		above.left = join(below, above.left)
		return above
	}
}
