package spill

import (
	"bufio"
	"math"
	"math/bits"
	"slices"
)

// chunk has records in the order in which they were added.
type chunk struct {
	records    []byte
	count      int
	last       int // where the last record starts
	isShuffled bool
}

// entry stands for a record while its chunk is sorted.
type entry struct {
	word       uint64
	start, end uint32
}

const (
	// radixBytes is what sorting takes for each record: two entries.
	radixBytes = 32
	// digitBits keeps the counts of a pass in the processor's first cache.
	digitBits = 11
)

// radix sorts chunks by counting, which is stable, and takes the same time for any order.
type radix struct{ entries, spare []entry }

// write writes the records of a chunk in order, and returns the first key and the last. An error stays in w.
func (r *radix) write(w *bufio.Writer, c chunk, words int) (first, last []uint64) {
	keyAt := func(start int) []uint64 { return readKey(make([]uint64, words), c.records[start:]) }
	if !c.isShuffled {
		_, _ = w.Write(c.records)
		return keyAt(0), keyAt(c.last)
	}
	r.entries = slices.Grow(r.entries[:0], c.count)
	r.spare = slices.Grow(r.spare[:0], c.count)[:c.count]
	for start := 0; start < len(c.records); {
		end := start + headerBytes(words) + dataBytes(c.records[start:])
		r.entries = append(r.entries, entry{start: uint32(start), end: uint32(end)})
		start = end
	}
	for index := words - 1; index >= 0; index-- {
		r.sortByWord(c.records, index)
	}
	for _, e := range r.entries {
		_, _ = w.Write(c.records[e.start:e.end])
	}
	return keyAt(int(r.entries[0].start)), keyAt(int(r.entries[c.count-1].start))
}

// sortByWord looks only at the bits in which the words differ, once the lowest is taken from all.
func (r *radix) sortByWord(records []byte, index int) {
	lowest, highest := uint64(math.MaxUint64), uint64(0)
	first, differing := wordOf(records, index), uint64(0)
	for i := range r.entries {
		word := wordOf(records[r.entries[i].start:], index)
		r.entries[i].word = word
		lowest, highest = min(lowest, word), max(highest, word)
		differing |= word ^ first
	}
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
