package spill

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
)

// run is a stretch of a file with records in order, in blocks. A block is a blockHeader, the head of each record, and
// then the data of all, unless that is in an original. A head is a word with the tag and the length, and then the key.
type run struct {
	file       *File
	start, end int64
	originals  []*original // that its blocks may name
}

const (
	wordBytes = 8
	// blockBytes is the most that a block has, unless it is one longer record.
	blockBytes = 64 << 10
)

var byteOrder = binary.LittleEndian

type blockHeader struct {
	HeadsBytes, DataBytes uint32

	// The number of the original that has the data, or 0; and what is needed to read it there.
	Original, Checksum uint32
	Offset             int64
}

var blockHeaderBytes = binary.Size(blockHeader{})

// runWriter appends a run to a file.
type runWriter struct {
	run
	original *original // or nil

	// Of the block that is being filled.
	heads, data []byte
	offset      int64 // where the data would stand in the original, or negative if its records were not neighbours
}

func newRunWriter(file *File) *runWriter {
	return &runWriter{run: run{file: file, start: file.Size()}, heads: make([]byte, 0, blockBytes), data: make([]byte, 0, blockBytes)}
}

// add takes a record, and where its data would stand in the original.
func (w *runWriter) add(key []uint64, tag uint32, data []byte, offset int64) error {
	if len(w.heads)+len(w.data)+len(data) > blockBytes {
		if err := w.writeBlock(w.data); err != nil {
			return err
		}
	}
	if len(w.heads) == 0 {
		w.offset = offset
	} else if offset != w.offset+int64(len(w.data)) {
		w.offset = -1
	}
	w.heads = byteOrder.AppendUint64(w.heads, uint64(tag)<<32|uint64(len(data)))
	for _, word := range key {
		w.heads = byteOrder.AppendUint64(w.heads, word)
	}
	if len(data) > blockBytes {
		return w.writeBlock(data)
	}
	w.data = append(w.data, data...)
	return nil
}

func (w *runWriter) writeBlock(data []byte) error {
	if len(w.heads) == 0 {
		return nil
	}
	header := blockHeader{HeadsBytes: uint32(len(w.heads)), DataBytes: uint32(len(data))}
	if w.original != nil && w.original.has(data, w.offset) {
		header.Original, header.Offset = w.original.number, w.offset
		header.Checksum = crc32.Checksum(data, castagnoli)
		data = nil
	}
	encoded, _ := binary.Append(nil, byteOrder, header) // it has a fixed size
	for _, part := range [][]byte{encoded, w.heads, data} {
		if _, err := w.file.Write(part); err != nil {
			return err
		}
	}
	w.heads, w.data = w.heads[:0], w.data[:0]
	return nil
}

func (w *runWriter) finish() (run, error) {
	if err := w.writeBlock(w.data); err != nil {
		return run{}, err
	}
	w.end = w.file.Size()
	return w.run, w.file.Flush()
}

// cursor stands at a record of a run. It reads a block's data only when its first record is due,
// since the longest records of all runs would not fit the memory together.
type cursor struct {
	run // the blocks that are still to come

	key    []uint64
	tag    uint32
	length int

	block       blockHeader
	heads, data []byte // of the records after this one, and from this one on
	hasData     bool
	space       []byte // for both
}

// next moves to the next record of the block.
func (c *cursor) next() {
	heads := c.heads
	first := byteOrder.Uint64(heads)
	c.tag, c.length = uint32(first>>32), int(uint32(first))
	for i := range c.key {
		c.key[i] = byteOrder.Uint64(heads[(i+1)*wordBytes:])
	}
	c.heads = heads[(len(c.key)+1)*wordBytes:]
}

func newCursor(r run, words int) (*cursor, error) {
	c := &cursor{run: r, key: make([]uint64, words)}
	c.space = make([]byte, blockBytes+(words+1)*wordBytes) // a block's last head may reach beyond blockBytes
	return c, c.nextBlock()
}

// nextBlock moves to the first record of the next block.
func (c *cursor) nextBlock() error {
	if err := c.read(blockHeaderBytes); err != nil {
		return err
	}
	_, _ = binary.Decode(c.space, byteOrder, &c.block) // it has a fixed size
	if err := c.read(int(c.block.HeadsBytes)); err != nil {
		return err
	}
	c.heads, c.hasData = c.space, false
	c.next()
	return nil
}

func (c *cursor) read(length int) error {
	c.space = c.space[:length]
	_, err := c.file.ReadAt(c.space, c.start)
	c.start += int64(length)
	return err
}

// readData puts a long record into memory that all cursors share.
func (c *cursor) readData(long *[]byte) error {
	length := int(c.block.DataBytes)
	if length > blockBytes {
		*long = slices.Grow((*long)[:0], length)
		c.data = (*long)[:length]
	} else {
		c.data = c.space[len(c.space):][:length]
	}
	c.hasData = true
	if c.block.Original != 0 {
		return c.originals[c.block.Original-1].read(c.data, c.block.Offset, c.block.Checksum)
	}
	_, err := c.file.ReadAt(c.data, c.start)
	c.start += int64(length)
	return err
}
