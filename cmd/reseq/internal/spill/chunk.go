package spill

import (
	"math"
	"math/bits"
	"slices"
)

// chunk has records in the order in which they were added.
type chunk struct {
	heads, data []byte // as in a block
	size        int    // in memory, while it is sorted
	isShuffled  bool
	goesOn      bool // it is in order, and so is the chunk before, whose run it makes longer

	// The data may stand in this file too. It starts at the offset, which is negative if the file starts within the chunk.
	original *original
	offset   int64
}

// next returns the empty chunk that follows, in the memory of a spare one.
func (c chunk) next(spare chunk) chunk {
	return chunk{
		heads: spare.heads[:0], data: spare.data[:0], goesOn: !c.isShuffled,
		original: c.original, offset: c.offset + int64(len(c.data)),
	}
}

// entry stands for a record while its chunk is sorted.
type entry struct {
	word       uint64
	head, data uint32 // where they start
}

// radixBytes is what sorting takes for each record: two entries.
const radixBytes = 32

// digitBits keeps the counts of a pass in the processor's first cache.
const digitBits = 11

// radix sorts chunks by counting, which is stable, and takes the same time for any disorder.
type radix struct{ entries, spare []entry }

// sort returns the order of a chunk's records. It is valid until the next call.
func (r *radix) sort(c chunk, words int) []entry {
	r.entries = slices.Grow(r.entries[:0], len(c.heads)/headBytes(words))
	for head, data := 0, 0; head < len(c.heads); head += headBytes(words) {
		r.entries = append(r.entries, entry{head: uint32(head), data: uint32(data)})
		data += lengthOf(c.heads[head:])
	}
	for word := words - 1; word >= 0; word-- {
		r.sortByWord(c.heads[headBytes(word):])
	}
	return r.entries
}

// sortByWord takes heads that start at the word. It looks only at the bits that differ, once the lowest word is taken from all.
func (r *radix) sortByWord(heads []byte) {
	lowest, highest := uint64(math.MaxUint64), uint64(0)
	first, differing := byteOrder.Uint64(heads), uint64(0)
	for i := range r.entries {
		word := byteOrder.Uint64(heads[r.entries[i].head:])
		r.entries[i].word = word
		lowest, highest = min(lowest, word), max(highest, word)
		differing |= word ^ first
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
