package spill

import (
	"math"
	"math/bits"
	"slices"
)

// chunk has records in the order in which they were added.
type chunk struct {
	records []record
	keys    []uint64
	data    []byte

	// The data may stand in this file too. It starts at the offset, which is negative if the file starts within the chunk.
	original *original
	offset   int64
}

type record struct{ start, length, tag uint32 }

// entry stands for a record while its chunk is sorted.
type entry struct {
	word  uint64
	index uint32
}

// size counts the memory for sorting too.
func (c *chunk) size() int {
	const recordBytes, entryBytes = 12, 16
	return len(c.records)*(recordBytes+2*entryBytes) + len(c.keys)*wordBytes + len(c.data)
}

// next returns the empty chunk that follows, in the memory of a spare one.
func (c *chunk) next(spare chunk) chunk {
	return chunk{
		records: spare.records[:0], keys: spare.keys[:0], data: spare.data[:0],
		original: c.original, offset: c.offset + int64(len(c.data)),
	}
}

// digitBits keeps the counts of a pass in the processor's first cache.
const digitBits = 11

// radix sorts chunks by counting, which is stable, and takes the same time for any disorder.
type radix struct{ entries, spare []entry }

// sort returns the order of a chunk's records. It is valid until the next call.
func (r *radix) sort(c *chunk, words int) []entry {
	count := len(c.records)
	r.entries = slices.Grow(r.entries[:0], count)[:count]
	for i := range r.entries {
		r.entries[i].index = uint32(i)
	}
	for word := words - 1; word >= 0; word-- {
		r.sortByWord(c.keys[word:], words)
	}
	return r.entries
}

// sortByWord takes keys that start at the word. It looks only at the bits that differ, once the lowest word is taken from all.
func (r *radix) sortByWord(keys []uint64, stride int) {
	lowest, highest := uint64(math.MaxUint64), uint64(0)
	differing, isSorted := uint64(0), true
	for i := range r.entries {
		word := keys[int(r.entries[i].index)*stride]
		r.entries[i].word = word
		isSorted = isSorted && word >= highest
		lowest, highest = min(lowest, word), max(highest, word)
		differing |= word ^ keys[0]
	}
	if isSorted {
		return
	}
	r.spare = slices.Grow(r.spare[:0], len(r.entries))[:len(r.entries)]
	for shift := bits.TrailingZeros64(differing); shift < bits.Len64(highest-lowest); shift += digitBits {
		digit := func(e entry) uint64 { return (e.word - lowest) >> (shift & 63) % (1 << digitBits) }
		var places [1 << digitBits]uint32
		for _, e := range r.entries {
			places[digit(e)]++
		}
		next := uint32(0)
		for i, count := range places {
			places[i] = next
			next += count
		}
		sorted := r.spare
		for _, e := range r.entries {
			place := &places[digit(e)]
			sorted[*place] = e
			*place++
		}
		r.entries, r.spare = sorted, r.entries
	}
}
