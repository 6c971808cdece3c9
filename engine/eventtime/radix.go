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

	chunkSize    = 16
	ownChunksEnd = buckets * chunkSize
)

// radixHeap is a priority queue for times that are never below the last one taken. Its base is not above any of them.
//
// An entry is in the bucket for the highest digit in which its time differs from the base, its level, and for its value of
// that digit. So the buckets are in the order of their times. To take the earliest entry, the first bucket is sorted if it is small,
// and otherwise spread over a lower level. An entry is spread at most once for each level, and usually once or twice,
// at any scale of time. Neither step changes the order of equal times.
type radixHeap[T any] struct {
	lowest engine.Time // or never
	len    int
	base   uint64
	// One bit of the digit by which a bucket was last spread. No insert goes below that level, where it would
	// overtake the entries that share the base's bucket.
	leastDigit uint64
	first      uint           // the first bucket in use, or buckets
	inUse      [levels]uint64 // a bit for each bucket

	buckets *[buckets]bucket // allocated at the first insert
	// A bucket's entries lie in a chain of chunks, so that spreading a large one does not miss the cache at each
	// entry. Bucket n always starts with chunk n.
	entries    []entry[T]
	nextChunk  []uint32
	freeChunks []uint32
}

type bucket struct {
	lowest, highest engine.Time
	begin, end      uint32 // indexes of entries; end is always in a chunk of the chain
	sortedEnd       uint32 // equals end while the bucket is known to be sorted
}

func emptyBucket(number uint) bucket {
	begin := uint32(number * chunkSize)
	return bucket{lowest: never, highest: earliest, begin: begin, end: begin, sortedEnd: begin + 1}
}

// keyOf keeps the order of times, negative ones too.
func keyOf(at engine.Time) uint64 { return uint64(at) ^ 1<<63 }

func levelOf(differing uint64) uint { return uint(bits.Len64(differing|1)-1) / digitBits }

func digitOf(key uint64, level uint) uint { return uint(key>>(level*digitBits%64)) % fanOut }

// add returns the index for an entry. If that ends a chunk, extend must follow.
func (b *bucket) add(at engine.Time) uint32 {
	b.lowest, b.highest, b.end = min(b.lowest, at), max(b.highest, at), b.end+1
	return b.end - 1
}

func (h *radixHeap[T]) insert(at engine.Time) *entry[T] {
	if h.buckets == nil {
		h.open()
	}
	level := levelOf((keyOf(at) ^ h.base) | h.leastDigit)
	digit := digitOf(keyOf(at), level)
	h.inUse[level] |= 1 << digit
	h.lowest, h.first = min(h.lowest, at), min(h.first, level*fanOut+digit)
	h.len++
	b := &h.buckets[level*fanOut+digit]
	index := b.add(at)
	if b.end%chunkSize == 0 {
		h.extend(b)
	}
	e := &h.entries[index]
	e.At = at
	return e
}

func (h *radixHeap[T]) open() {
	h.buckets, h.entries, h.nextChunk, h.first = new([buckets]bucket), make([]entry[T], ownChunksEnd), make([]uint32, buckets), buckets
	for number := range uint(buckets) {
		h.buckets[number] = emptyBucket(number)
	}
}

// extend adds a chunk to a bucket whose last one is full.
func (h *radixHeap[T]) extend(b *bucket) {
	if len(h.freeChunks) == 0 {
		h.freeChunks = append(h.freeChunks, uint32(len(h.nextChunk)))
		h.entries, h.nextChunk = append(h.entries, make([]entry[T], chunkSize)...), append(h.nextChunk, 0)
	}
	chunk := h.freeChunks[len(h.freeChunks)-1]
	h.freeChunks = h.freeChunks[:len(h.freeChunks)-1]
	h.nextChunk[b.end/chunkSize-1], b.end = chunk, chunk*chunkSize
}

// leave frees the chunk that an entry is in, and returns the start of the next.
func (h *radixHeap[T]) leave(index uint32) uint32 {
	chunk := index / chunkSize
	if chunk >= buckets {
		h.freeChunks = append(h.freeChunks, chunk)
	}
	return h.nextChunk[chunk] * chunkSize
}

// take removes the earliest entry, of a heap that is not empty. The entry is valid until the next insert.
func (h *radixHeap[T]) take() *entry[T] {
	b := &h.buckets[h.first]
	for b.sortedEnd != b.end {
		switch {
		case h.first < fanOut: // the times in a bucket of level 0 are all equal
			b.sortedEnd = b.end
		case b.end < ownChunksEnd:
			h.sort(b)
		default:
			h.spreadFirst()
			b = &h.buckets[h.first]
		}
	}
	taken := &h.entries[b.begin]
	b.begin++
	if b.begin%chunkSize == 0 {
		b.begin = h.leave(b.begin - 1)
	}
	h.len--
	if b.begin != b.end {
		b.lowest = h.entries[b.begin].At
		h.lowest = b.lowest
		return taken
	}
	if b.end >= ownChunksEnd {
		h.leave(b.end)
	}
	*b = emptyBucket(h.first)
	level := h.first / fanOut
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
	return taken
}

// sort is for a bucket that is within one chunk.
func (h *radixHeap[T]) sort(b *bucket) {
	entries := h.entries[b.begin:b.end]
	for end := 1; end < len(entries); end++ {
		added, i := entries[end], end
		for ; i > 0 && entries[i-1].At > added.At; i-- {
			entries[i] = entries[i-1]
		}
		entries[i] = added
	}
	b.sortedEnd = b.end
}

// spreadFirst distributes the first bucket over the level at which its times differ. All lower levels are empty.
func (h *radixHeap[T]) spreadFirst() {
	from := h.buckets[h.first]
	h.base = keyOf(from.lowest)
	h.buckets[h.first] = emptyBucket(h.first)
	h.inUse[h.first/fanOut] &^= 1 << (h.first % fanOut)
	level, inUse := levelOf(uint64(from.lowest^from.highest)), uint64(0)
	to := (*[fanOut]bucket)(h.buckets[level*fanOut:])
	for index := from.begin; index != from.end; {
		var zero T
		moved := &h.entries[index]
		digit := digitOf(keyOf(moved.At), level)
		b := &to[digit]
		h.entries[b.add(moved.At)] = *moved
		moved.Value = zero
		inUse |= 1 << digit
		if b.end%chunkSize == 0 {
			h.extend(b)
		}
		index++
		if index%chunkSize == 0 {
			index = h.leave(index - 1)
		}
	}
	if from.end >= ownChunksEnd {
		h.leave(from.end)
	}
	h.inUse[level], h.first, h.leastDigit = inUse, level*fanOut+digitOf(h.base, level), 1<<(level*digitBits)
}

// appendAll appends the entries unsorted, except that equal times keep their order.
func (h *radixHeap[T]) appendAll(all []entry[T]) []entry[T] {
	for number := 0; number < buckets && h.len > 0; number++ {
		for index := h.buckets[number].begin; index != h.buckets[number].end; {
			all = append(all, h.entries[index])
			index++
			if index%chunkSize == 0 {
				index = h.nextChunk[index/chunkSize-1] * chunkSize
			}
		}
	}
	return all
}
