// Package keytable keeps a value for each key in little memory, and knows which key was used longest ago.
package keytable

import (
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"slices"
	"unsafe"
)

const (
	// MaxKeys is the limit, since a key's number must fit 32 bits beside its tag.
	MaxKeys = math.MaxInt32
	// So many entries of any size fill whole pages, so the allocator adds nothing.
	entriesInChunk        = 1024
	minSlots, sparseSlots = 32, 1 << 16
)

// Entry stays where it is until the next Add or Remove.
type Entry[K comparable, V any] struct {
	Key   K
	stamp uint64
	Value V
}

// Table is a hash table that numbers its keys from 0, with no holes. A Go map in front of the entries would store
// each key twice, and take a third of the 100 bytes that an idle key may use.
type Table[K comparable, V any] struct {
	// The slots are probed linearly. A free one is zero. A used one has the entry's number plus one in the bits of
	// the mask, and a tag from the hash in the higher bits, which saves comparing most other keys.
	slots  []uint32
	chunks [][]Entry[K, V] // the first grows as needed
	len    int

	isInteger bool
	secrets   [2]uint64
	seed      maphash.Seed

	uses   uint64
	oldest []use // by stamp; from head on, it has every entry up to its last stamp
	head   int
}

// New returns an empty table.
func New[K comparable, V any]() Table[K, V] {
	kind := reflect.TypeFor[K]().Kind()
	return Table[K, V]{
		slots:     make([]uint32, minSlots),
		isInteger: kind >= reflect.Int && kind <= reflect.Uintptr, secrets: [2]uint64{rand.Uint64(), rand.Uint64()}, seed: maphash.MakeSeed(),
	}
}

// Len is the number of keys.
func (t *Table[K, V]) Len() int { return t.len }

// At returns the entry with a number.
func (t *Table[K, V]) At(number uint32) *Entry[K, V] {
	return &t.chunks[number/entriesInChunk][number%entriesInChunk]
}

func (t *Table[K, V]) mask() uint32 { return uint32(len(t.slots) - 1) }

// hash has the key's first slot under the mask, and its tag above. It is seeded,
// so a sender cannot choose keys that collide.
func (t *Table[K, V]) hash(key K) uint32 {
	if t.isInteger {
		return t.mix(word(key))
	}
	return uint32(maphash.Comparable(t.seed, key))
}

// word returns the bits of an integer. Only unsafe can do that for every type that is defined as one.
func word[K comparable](key K) (w uint64) {
	if unsafe.Sizeof(key) <= unsafe.Sizeof(w) {
		*(*K)(unsafe.Pointer(&w)) = key
	}
	return w
}

// mix hashes an integer in a quarter of the time that maphash takes.
func (t *Table[K, V]) mix(w uint64) uint32 {
	high, low := bits.Mul64(w^t.secrets[0], w^t.secrets[1])
	high, low = bits.Mul64(high^low, 0x9e3779b97f4a7c15)
	return uint32(high ^ low)
}

// Find returns the key's entry and number, or nil.
func (t *Table[K, V]) Find(key K) (*Entry[K, V], uint32) {
	var hash uint32 // t.hash is too large to be inlined
	if t.isInteger {
		hash = t.mix(word(key))
	} else {
		hash = uint32(maphash.Comparable(t.seed, key))
	}
	mask := t.mask()
	for slot := hash & mask; t.slots[slot] != 0; slot = (slot + 1) & mask {
		if tagged := t.slots[slot]; tagged^hash <= mask {
			if e := t.At(tagged&mask - 1); e.Key == key {
				return e, tagged&mask - 1
			}
		}
	}
	return nil, 0
}

// slotOf returns the slot of an entry that is in the table.
func (t *Table[K, V]) slotOf(number uint32) uint32 {
	slot := t.hash(t.At(number).Key) & t.mask()
	for t.slots[slot]&t.mask() != number+1 {
		slot = (slot + 1) & t.mask()
	}
	return slot
}

// place gives a slot to an entry that has none.
func (t *Table[K, V]) place(number uint32) {
	hash, mask := t.hash(t.At(number).Key), t.mask()
	slot := hash & mask
	for t.slots[slot] != 0 {
		slot = (slot + 1) & mask
	}
	t.slots[slot] = hash&^mask | (number + 1)
}

// Add gives a new key the last number. It is then the one used most recently.
func (t *Table[K, V]) Add(key K) (*Entry[K, V], uint32) {
	if t.len+1 > room(len(t.slots)) {
		t.rehash(2 * len(t.slots))
	}
	switch {
	case t.len == len(t.chunks)*entriesInChunk:
		t.chunks = append(t.chunks, make([]Entry[K, V], max(min(t.len, entriesInChunk), 1)))
	case t.len == len(t.chunks[0]) && t.len < entriesInChunk:
		t.chunks[0] = slices.Concat(t.chunks[0], make([]Entry[K, V], t.len))
	}
	number := uint32(t.len)
	t.len++
	e := t.At(number)
	e.Key = key
	t.place(number)
	t.Use(e)
	return e, number
}

// Remove deletes an entry, and moves the last entry to its number. It returns the entry that moved, or nil.
func (t *Table[K, V]) Remove(number uint32) (moved *Entry[K, V]) {
	hole, mask := t.slotOf(number), t.mask()
	for slot := (hole + 1) & mask; t.slots[slot] != 0; slot = (slot + 1) & mask {
		if home := t.hash(t.At(t.slots[slot]&mask - 1).Key); (slot-home)&mask >= (slot-hole)&mask {
			t.slots[hole], hole = t.slots[slot], slot
		}
	}
	t.slots[hole] = 0

	t.len--
	last := uint32(t.len)
	if number != last {
		slot := t.slotOf(last)
		moved = t.At(number)
		*moved, t.slots[slot] = *t.At(last), t.slots[slot]&^mask|(number+1)
		t.renumber(moved, number)
	}
	*t.At(last) = Entry[K, V]{}

	if spare := len(t.chunks) - 1; spare > 0 && spare*entriesInChunk-entriesInChunk/2 > t.len {
		t.chunks[spare], t.chunks = nil, t.chunks[:spare]
	}
	if len(t.slots) > minSlots && t.len < room(len(t.slots)/2)*19/20 {
		t.rehash(len(t.slots) / 2)
		t.oldest, t.head = nil, 0
	}
	return moved
}

// room is how many keys so many slots take. A small table is sparse, which is faster.
// A large one is dense, so that a key's share of it stays below 12 bytes.
func room(slots int) int {
	if slots <= sparseSlots {
		return slots / 2
	}
	return slots / 4 * 3
}

func (t *Table[K, V]) rehash(size int) {
	t.slots = make([]uint32, size)
	for number := range uint32(t.len) {
		t.place(number)
	}
}
