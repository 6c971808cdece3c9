package engine

import "hash/maphash"

const (
	recordsInChunk = 256
	minSlots       = 16
)

// record and annex are all that an idle key costs, so every field must earn its place.
type record[K comparable, T any] struct {
	key      K
	next     uint64
	epoch    uint64
	lastSeen Time
	// While the key holds messages, holder has them. If that has an engine, next and the history are stale.
	holder       *holder[K, T]
	joining      bool
	hasRemnant   bool
	recencyIndex int32
}

// annex is what a usual push does not need. Kept apart, it leaves the cache to the records.
type annex struct {
	queuedAt                  Time   // no later than lastSeen
	horizon, gapFirst, gapEnd uint64 // a history of one gap at most
}

// keyTable numbers the keys from 0, with no holes. A Go map in front of the
// records would store each key twice, and take a third of an idle key's budget.
type keyTable[K comparable, T any] struct {
	// Slots are probed in turn, and at most half full. One is zero, or has a record's number
	// plus one under the mask, and above that a tag from the hash, which spares a look at other keys.
	slots   []uint32
	chunks  []*[recordsInChunk]record[K, T]
	annexes []*[recordsInChunk]annex
	len     int
	seed    maphash.Seed
}

func newKeyTable[K comparable, T any]() keyTable[K, T] {
	return keyTable[K, T]{slots: make([]uint32, minSlots), seed: maphash.MakeSeed()}
}

func (t *keyTable[K, T]) at(number uint32) *record[K, T] {
	return &t.chunks[number/recordsInChunk][number%recordsInChunk]
}

func (t *keyTable[K, T]) annexAt(number uint32) *annex {
	return &t.annexes[number/recordsInChunk][number%recordsInChunk]
}

// numberOf is for a key that is in the table.
func (t *keyTable[K, T]) numberOf(key K) uint32 {
	_, slot := t.find(key)
	return t.slots[slot]&t.mask() - 1
}

func (t *keyTable[K, T]) mask() uint32 { return uint32(len(t.slots) - 1) }

// hash has the key's first slot under the mask, and its tag above.
func (t *keyTable[K, T]) hash(key K) uint32 { return uint32(maphash.Comparable(t.seed, key)) }

// find returns the key's record and slot, or nil.
func (t *keyTable[K, T]) find(key K) (*record[K, T], uint32) {
	hash, mask := uint32(maphash.Comparable(t.seed, key)), t.mask() // t.hash is not inlined
	for slot := hash & mask; t.slots[slot] != 0; slot = (slot + 1) & mask {
		if entry := t.slots[slot]; entry^hash <= mask {
			if r := t.at(entry&mask - 1); r.key == key {
				return r, slot
			}
		}
	}
	return nil, 0
}

// place gives a slot to a record that has none.
func (t *keyTable[K, T]) place(number uint32) {
	hash, mask := t.hash(t.at(number).key), t.mask()
	slot := hash & mask
	for t.slots[slot] != 0 {
		slot = (slot + 1) & mask
	}
	t.slots[slot] = hash&^mask | (number + 1)
}

// add gives a new key the last number.
func (t *keyTable[K, T]) add(key K) *record[K, T] {
	if 2*(t.len+1) > len(t.slots) {
		t.rehash(2 * len(t.slots))
	}
	if t.len == len(t.chunks)*recordsInChunk {
		t.chunks, t.annexes = append(t.chunks, new([recordsInChunk]record[K, T])), append(t.annexes, new([recordsInChunk]annex))
	}
	r := t.at(uint32(t.len))
	r.key, *t.annexAt(uint32(t.len)) = key, annex{}
	t.place(uint32(t.len))
	t.len++
	return r
}

// remove gives the number to the last record, which moves.
func (t *keyTable[K, T]) remove(number uint32) {
	_, hole := t.find(t.at(number).key)
	mask := t.mask()
	for slot := (hole + 1) & mask; t.slots[slot] != 0; slot = (slot + 1) & mask {
		if home := t.hash(t.at(t.slots[slot]&mask - 1).key); (slot-home)&mask >= (slot-hole)&mask {
			t.slots[hole], hole = t.slots[slot], slot
		}
	}
	t.slots[hole] = 0

	t.len--
	last := t.at(uint32(t.len))
	if int(number) != t.len {
		_, slot := t.find(last.key)
		*t.at(number), t.slots[slot] = *last, t.slots[slot]&^mask|(number+1)
		*t.annexAt(number) = *t.annexAt(uint32(t.len))
	}
	*last = record[K, T]{}

	if spare := len(t.chunks) - 1; (spare-1)*recordsInChunk > t.len {
		t.chunks[spare], t.chunks = nil, t.chunks[:spare]
		t.annexes[spare], t.annexes = nil, t.annexes[:spare]
	}
	if len(t.slots) > max(8*t.len, minSlots) {
		t.rehash(len(t.slots) / 2)
	}
}

func (t *keyTable[K, T]) rehash(size int) {
	t.slots = make([]uint32, size)
	for number := range uint32(t.len) {
		t.place(number)
	}
}
