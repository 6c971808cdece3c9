package keytable

import (
	"iter"
	"math"
)

const none = math.MaxUint32

// links place an entry in the list by use.
type links struct{ older, newer uint32 }

// Use makes an entry the one used most recently.
func (t *Table[K, V]) Use(e *Entry[K, V], number uint32) {
	if e.newer != none {
		t.unlink(e)
		t.linkAsNewest(e, number)
	}
}

// Oldest returns the number of the entry that was added or used longest ago. The table is not empty.
func (t *Table[K, V]) Oldest() uint32 { return t.ends.newer }

// ByUse yields the entries, the oldest first.
func (t *Table[K, V]) ByUse() iter.Seq[*Entry[K, V]] {
	return func(yield func(*Entry[K, V]) bool) {
		for number := t.Oldest(); number != none && yield(t.At(number)); {
			number = t.At(number).newer
		}
	}
}

func (t *Table[K, V]) linksOf(number uint32) *links {
	if number == none {
		return &t.ends
	}
	return &t.At(number).links
}

func (t *Table[K, V]) unlink(e *Entry[K, V]) {
	t.linksOf(e.older).newer, t.linksOf(e.newer).older = e.newer, e.older
}

func (t *Table[K, V]) linkAsNewest(e *Entry[K, V], number uint32) {
	e.links = links{older: t.ends.older, newer: none}
	t.link(e, number)
}

// link makes an entry's neighbours point to it.
func (t *Table[K, V]) link(e *Entry[K, V], number uint32) {
	t.linksOf(e.older).newer, t.linksOf(e.newer).older = number, number
}
