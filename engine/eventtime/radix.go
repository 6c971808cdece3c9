package eventtime

import (
	"math/bits"

	"github.com/reseq/reseq/engine"
)

const (
	digitBits = 6
	fanOut    = 1 << digitBits
	levels    = (64 + digitBits - 1) / digitBits
	buckets   = levels * fanOut
)

// radixHeap is a priority queue for times that are never below the last one taken, its base.
//
// An entry is in the bucket for the highest digit in which its time differs from the base, its level, and for its
// value of that digit. So the buckets are in the order of their times. To take the earliest entry, the first bucket is spread over
// a lower level, until that entry is alone. An entry moves at most once for each level, and usually once or twice,
// at any scale of time. A bucket is a list that keeps its order, so equal times do too.
type radixHeap[T any] struct {
	lowest engine.Time // or never
	len    int
	base   uint64
	first  uint           // the first bucket in use, or buckets
	inUse  [levels]uint64 // a bit for each bucket

	buckets *[buckets]bucket // made on need
	links   []link           // one for each bucket, which leads to its first entry, and then one for each entry
	entries []entry[T]
	free    uint32 // a list of links, which ends with 0
}

type bucket struct {
	lowest, highest engine.Time
	last            uint32 // its own link, if it is empty
}

type link struct {
	at   engine.Time
	next uint32
}

func emptyBucket(number uint) bucket { return bucket{never, earliest, uint32(number)} }

// keyOf keeps the order of times, negative ones too.
func keyOf(at engine.Time) uint64 { return uint64(at) ^ 1<<63 }

func levelOf(differing uint64) uint { return uint(bits.Len64(differing|1)-1) / digitBits }

func digitOf(key uint64, level uint) uint { return uint(key>>(level*digitBits%64)) % fanOut }

// add needs no branch for an empty bucket.
func (b *bucket) add(links []link, index uint32, at engine.Time) {
	links[b.last].next = index
	b.lowest, b.highest, b.last = min(b.lowest, at), max(b.highest, at), index
}

func (h *radixHeap[T]) insert(at engine.Time) *entry[T] {
	if h.free == 0 {
		h.grow()
	}
	index, level := h.free, levelOf(keyOf(at)^h.base)
	digit := digitOf(keyOf(at), level)
	h.free, h.links[index].at = h.links[index].next, at
	h.buckets[level*fanOut+digit].add(h.links, index, at)
	h.inUse[level] |= 1 << digit
	h.lowest, h.first = min(h.lowest, at), min(h.first, level*fanOut+digit)
	h.len++
	e := &h.entries[index-buckets]
	e.At = at
	return e
}

func (h *radixHeap[T]) grow() {
	if h.buckets == nil {
		h.buckets, h.links, h.first = new([buckets]bucket), make([]link, buckets), buckets
		for number := range uint(buckets) {
			h.buckets[number] = emptyBucket(number)
		}
	}
	h.free, h.links, h.entries = uint32(len(h.links)), append(h.links, link{}), append(h.entries, entry[T]{})
}

// take removes the earliest entry, of a heap that is not empty. The entry is valid until the next insert.
func (h *radixHeap[T]) take() *entry[T] {
	h.base = keyOf(h.lowest)
	links, number := h.links, h.first
	b, index := &h.buckets[number], links[number].next
	for index != b.last && number >= fanOut { // the times in a bucket of level 0 are all equal
		level, last := levelOf(uint64(b.lowest^b.highest)), b.last
		*b = emptyBucket(number)
		h.inUse[number/fanOut] &^= 1 << (number % fanOut)
		h.inUse[level] = spread(links, index, last, (*[fanOut]bucket)(h.buckets[level*fanOut:]), level)
		number = level*fanOut + digitOf(h.base, level)
		b, index = &h.buckets[number], links[number].next
	}
	h.len--
	if index != b.last {
		links[number].next, h.first = links[index].next, number
	} else {
		*b = emptyBucket(number)
		level := number / fanOut
		h.inUse[level] &= h.inUse[level] - 1
		if h.len == 0 {
			h.lowest, h.first = never, buckets
		} else {
			for h.inUse[level] == 0 {
				level++
			}
			h.first = level*fanOut + uint(bits.TrailingZeros64(h.inUse[level]))
			h.lowest = h.buckets[h.first].lowest
		}
	}
	links[index].next, h.free = h.free, index
	return &h.entries[index-buckets]
}

// spread deals a list out to the buckets of a level, which are empty.
func spread(links []link, index, last uint32, to *[fanOut]bucket, level uint) (inUse uint64) {
	for {
		l := links[index]
		digit := digitOf(keyOf(l.at), level)
		to[digit].add(links, index, l.at)
		inUse |= 1 << digit
		if index == last {
			return inUse
		}
		index = l.next
	}
}

// appendAll keeps the order of equal times, and no other.
func (h *radixHeap[T]) appendAll(all []entry[T]) []entry[T] {
	for number := uint32(0); number < buckets && h.len > 0; number++ {
		for index := number; index != h.buckets[number].last; {
			index = h.links[index].next
			all = append(all, h.entries[index-buckets])
		}
	}
	return all
}
