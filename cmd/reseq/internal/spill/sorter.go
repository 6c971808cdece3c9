// Package spill sorts any number of records in a fixed budget of memory.
//
// A [Sorter] gathers records in a chunk of memory. It sorts each full chunk (chunk.go), and appends it to its temporary
// file as a run (run.go). [Merge] then reads all runs side by side. Records that fit one chunk never reach the disk, and
// of those that stand in order in a file already, only the keys do (original.go).
package spill

import (
	"math"
	"slices"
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
	radix     radix
	file      *File
	runs      []run
	lastKey   []uint64 // of the last run
	originals []*original
}

// New returns a sorter for keys of so many words, of which the first counts most. It holds about budget bytes,
// which must be below 4 GiB, or two records if they are longer.
func New(words, budget int) *Sorter {
	s := &Sorter{words: words, chunkBytes: budget / 2, written: make(chan error, 1), file: NewFile(0)}
	s.written <- nil
	return s
}

// Add copies a record. Its tag is any number that is to come back with it. Add fails if a temporary file cannot be written.
func (s *Sorter) Add(key []uint64, tag uint32, data string) error {
	c := &s.filling
	if isFull := c.size()+len(data) > s.chunkBytes; isFull && len(c.records) > 0 {
		if err := s.spill(); err != nil {
			return err
		}
	}
	c.records = append(c.records, record{start: uint32(len(c.data)), length: uint32(len(data)), tag: tag})
	for _, word := range key { // faster than a copy, for so few
		c.keys = append(c.keys, word)
	}
	c.data = append(c.data, data...)
	return nil
}

// spill starts to write the chunk, once the one before has been written.
func (s *Sorter) spill() error {
	if err := s.wait(); err != nil {
		return err
	}
	full := s.filling
	s.filling, s.spare = full.next(s.spare), full
	<-s.written
	go func() { s.written <- s.writeRun(&full, s.file) }()
	return nil
}

func (s *Sorter) wait() error {
	err := <-s.written
	s.written <- err
	return err
}

func (s *Sorter) writeRun(c *chunk, file *File) error {
	order := s.radix.sort(c, s.words)
	keyOf := func(e entry) []uint64 { return c.keys[int(e.index)*s.words:][:s.words] }
	w := newRunWriter(file)
	w.original = s.keepOpen(c.original)
	for _, e := range order {
		r := c.records[e.index]
		if err := w.add(keyOf(e), r.tag, c.data[r.start:][:r.length], c.offset+int64(r.start)); err != nil {
			return err
		}
	}
	written, err := w.finish()
	written.originals = s.originals
	last := len(s.runs) - 1
	if goesOn := last >= 0 && s.runs[last].file == file && slices.Compare(s.lastKey, keyOf(order[0])) <= 0; goesOn {
		written.start = s.runs[last].start
		s.runs = s.runs[:last]
	}
	s.runs = append(s.runs, written)
	s.lastKey = slices.Clone(keyOf(order[len(order)-1]))
	return err
}

// finish makes a run of the last chunk, which stays in memory, and frees the rest.
func (s *Sorter) finish() error {
	if err := s.wait(); err != nil || len(s.filling.records) == 0 {
		return err
	}
	last := s.filling
	last.original = nil
	s.filling, s.spare = chunk{}, chunk{}
	err := s.writeRun(&last, NewFile(math.MaxInt))
	s.radix = radix{}
	return err
}

// Close frees the temporary file, and closes the originals.
func (s *Sorter) Close() {
	_ = s.wait() // nothing more is wanted
	s.file.Close()
	for _, o := range s.originals {
		_ = o.file.Close() // it is only read
	}
}
