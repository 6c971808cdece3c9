package engine

import "hash/maphash"

const (
	recordsInChunk = 256
	minSlots       = 16
)

// record is all that an idle key costs, so every field must earn its place.
type record[K comparable, T any] struct {
	key      K
	next     uint64
	epoch    uint64
	lastSeen Time
	// While the key holds messages, holder has its stream, and next and the history here are stale.
	holder       *holder[K, T]
	joining      bool
	hasRemnant   bool
	recencyIndex int32
	queuedAt     Time // no later than lastSeen

	horizon, gapFirst, gapEnd uint64 // a history of one gap at most
}

// keyTable numbers the keys from 0, with no holes. A Go map in front of the
// records would store each key twice, and take a third of an idle key's budget.
type keyTable[K comparable, T any] struct {
	slots  []uint32 // a record's number plus one, or zero; probed in turn, and at most half full
	chunks []*[recordsInChunk]record[K, T]
	len    int
	seed   maphash.Seed
}

func newKeyTable[K comparable, T any]() keyTable[K, T] {
	return keyTable[K, T]{slots: make([]uint32, minSlots), seed: maphash.MakeSeed()}
}

func (t *keyTable[K, T]) at(number uint32) *record[K, T] {
	return &t.chunks[number/recordsInChunk][number%recordsInChunk]
}

func (t *keyTable[K, T]) home(key K) int {
	return int(maphash.Comparable(t.seed, key)) & (len(t.slots) - 1)
}

// find returns the key's record and slot, or nil and the slot that it would take.
func (t *keyTable[K, T]) find(key K) (*record[K, T], int) {
	mask := len(t.slots) - 1
	for slot := int(maphash.Comparable(t.seed, key)) & mask; ; slot = (slot + 1) & mask {
		entry := t.slots[slot]
		if entry == 0 {
			return nil, slot
		}
		if r := t.at(entry - 1); r.key == key {
			return r, slot
		}
	}
}

// add gives a new key the last number.
func (t *keyTable[K, T]) add(key K) *record[K, T] {
	if 2*(t.len+1) > len(t.slots) {
		t.rehash(2 * len(t.slots))
	}
	if t.len == len(t.chunks)*recordsInChunk {
		t.chunks = append(t.chunks, new([recordsInChunk]record[K, T]))
	}
	_, slot := t.find(key)
	r := t.at(uint32(t.len))
	t.len++
	r.key, t.slots[slot] = key, uint32(t.len)
	return r
}

// remove gives the number to the last record, which moves.
func (t *keyTable[K, T]) remove(number uint32) {
	_, hole := t.find(t.at(number).key)
	mask := len(t.slots) - 1
	for slot := (hole + 1) & mask; t.slots[slot] != 0; slot = (slot + 1) & mask {
		if home := t.home(t.at(t.slots[slot] - 1).key); (slot-home)&mask >= (slot-hole)&mask {
			t.slots[hole], hole = t.slots[slot], slot
		}
	}
	t.slots[hole] = 0

	t.len--
	last := t.at(uint32(t.len))
	if int(number) != t.len {
		_, slot := t.find(last.key)
		*t.at(number), t.slots[slot] = *last, number+1
	}
	*last = record[K, T]{}

	if spare := len(t.chunks) - 1; (spare-1)*recordsInChunk > t.len {
		t.chunks[spare], t.chunks = nil, t.chunks[:spare]
	}
	if len(t.slots) > max(8*t.len, minSlots) {
		t.rehash(len(t.slots) / 2)
	}
}

func (t *keyTable[K, T]) rehash(size int) {
	t.slots = make([]uint32, size)
	for number := range uint32(t.len) {
		slot := t.home(t.at(number).key)
		for t.slots[slot] != 0 {
			slot = (slot + 1) & (size - 1)
		}
		t.slots[slot] = number + 1
	}
}
