// Package spill sorts any number of records in a fixed budget of memory.
//
// A [Sorter] gathers records in a chunk of memory. It sorts each full chunk, and appends it to its temporary file as
// a run. [Merge] then reads all runs side by side. Records that fit one chunk never reach the disk.
//
// A record has one form in a chunk and in a run: the length of its data and its tag in 4 bytes each, each word of its
// key in 8, and the data. So a chunk that is in order already is written as it is.
package spill

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
)

const (
	lengthBytes = 4
	tagBytes    = 4
	wordBytes   = 8
	writeBytes  = 256 << 10
)

// Signed returns the word that stands among words as n does among signed numbers.
func Signed(n int64) uint64 { return uint64(n) ^ 1<<63 }

// Sorter takes records from one goroutine. Several can be filled at once, and then merged.
type Sorter struct {
	words      int // of a key
	chunkBytes int

	// One chunk is filled while another goroutine sorts and writes the other.
	filling, spare chunk
	written        chan error // has a value unless that goroutine runs

	// These belong to that goroutine while it runs.
	radix   radix
	file    *File // nil until a chunk is full
	runs    []run
	lastKey []uint64 // of the last run
}

// run is a stretch of records in order.
type run struct {
	source     io.ReaderAt
	start, end int64
}

// New returns a sorter for keys of so many words, of which the first counts most. It holds about budget bytes,
// which must be below 4 GiB, or two records if they are longer.
func New(words, budget int) *Sorter {
	s := &Sorter{words: words, chunkBytes: budget / 2, written: make(chan error, 1)}
	s.written <- nil
	return s
}

// Add copies a record. Its tag is any number that is to come back with it. Add fails if a temporary file cannot be written.
func (s *Sorter) Add(key []uint64, tag uint32, data string) error {
	c := &s.filling
	size := headerBytes(s.words) + len(data)
	if isFull := len(c.records)+size+c.count*radixBytes > s.chunkBytes; isFull && c.count > 0 {
		if err := s.spill(); err != nil {
			return err
		}
	}
	start := len(c.records)
	if start+size > cap(c.records) { // pages that are never touched take no memory
		c.records = slices.Grow(c.records, max(size, s.chunkBytes))
	}
	c.records = c.records[:start+size]
	record := c.records[start:]
	putHeader(record, key, tag, len(data))
	copy(record[size-len(data):], data)
	if c.count > 0 && !c.isShuffled {
		c.isShuffled = isBefore(key, c.records[c.last:])
	}
	c.last = start
	c.count++
	return nil
}

// spill starts to write the chunk, once the one before has been written.
func (s *Sorter) spill() error {
	if err := <-s.written; err != nil {
		s.written <- err
		return err
	}
	full := s.filling
	s.filling, s.spare = chunk{records: s.spare.records[:0]}, full
	go func() { s.written <- s.writeRun(full) }()
	return nil
}

func (s *Sorter) writeRun(c chunk) (err error) {
	if s.file == nil {
		if s.file, err = NewFile(); err != nil {
			return err
		}
	}
	start := s.file.Size()
	w := bufio.NewWriterSize(s.file, min(writeBytes, s.chunkBytes))
	first, last := s.radix.write(w, c, s.words)
	if err := w.Flush(); err != nil {
		return err
	}
	if goesOn := len(s.runs) > 0 && slices.Compare(s.lastKey, first) <= 0; goesOn {
		s.runs[len(s.runs)-1].end = s.file.Size()
	} else {
		s.runs = append(s.runs, run{s.file, start, s.file.Size()})
	}
	s.lastKey = last
	return nil
}

// finish makes a run of the last chunk, which stays in memory, and frees the rest.
func (s *Sorter) finish() error {
	err := <-s.written
	s.written <- err
	if c := s.filling; c.count > 0 && err == nil {
		if c.isShuffled {
			sorted := bytes.NewBuffer(slices.Grow(s.spare.records[:0], len(c.records)))
			w := bufio.NewWriter(sorted)
			s.radix.write(w, c, s.words)
			err = w.Flush()
			c.records = sorted.Bytes()
		}
		s.runs = append(s.runs, run{bytes.NewReader(c.records), 0, int64(len(c.records))})
	}
	s.filling, s.spare = chunk{}, chunk{}
	s.radix = radix{}
	return err
}

// Close frees the temporary file.
func (s *Sorter) Close() {
	s.written <- <-s.written
	if s.file != nil {
		s.file.Close()
	}
}

func headerBytes(words int) int { return lengthBytes + tagBytes + words*wordBytes }

func putHeader(record []byte, key []uint64, tag uint32, length int) {
	binary.LittleEndian.PutUint32(record, uint32(length))
	binary.LittleEndian.PutUint32(record[lengthBytes:], tag)
	for i, word := range key {
		binary.LittleEndian.PutUint64(record[headerBytes(i):], word)
	}
}

func dataBytes(record []byte) int { return int(binary.LittleEndian.Uint32(record)) }

func tagOf(record []byte) uint32 { return binary.LittleEndian.Uint32(record[lengthBytes:]) }

func wordOf(record []byte, index int) uint64 {
	return binary.LittleEndian.Uint64(record[headerBytes(index):])
}

func readKey(key []uint64, record []byte) []uint64 {
	for i := range key {
		key[i] = wordOf(record, i)
	}
	return key
}

func isBefore(key []uint64, record []byte) bool {
	for i, word := range key {
		if other := wordOf(record, i); word != other {
			return word < other
		}
	}
	return false
}
