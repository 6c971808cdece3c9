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
	// blockBytes is the most that a block has, unless it is a single record.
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

func headBytes(words int) int { return (1 + words) * wordBytes }

func appendHead(heads []byte, key []uint64, tag uint32, length int) []byte {
	heads = byteOrder.AppendUint64(heads, uint64(tag)<<32|uint64(length))
	for _, word := range key {
		heads = byteOrder.AppendUint64(heads, word)
	}
	return heads
}

func lengthOf(head []byte) int { return int(byteOrder.Uint32(head)) }

// runWriter appends a run to a file.
type runWriter struct {
	file        *File
	original    *original // or nil
	heads, data []byte    // of the block that add fills
}

// addAll writes a chunk that is in order.
func (w *runWriter) addAll(c chunk, words int) error {
	for len(c.heads) > 0 {
		heads, data := headBytes(words), lengthOf(c.heads)
		for heads < len(c.heads) && heads+headBytes(words)+data+lengthOf(c.heads[heads:]) <= blockBytes {
			data += lengthOf(c.heads[heads:])
			heads += headBytes(words)
		}
		if err := w.writeBlock(c.heads[:heads], c.data[:data], c.offset); err != nil {
			return err
		}
		c.heads, c.data = c.heads[heads:], c.data[data:]
		c.offset += int64(data)
	}
	return nil
}

func (w *runWriter) addSorted(c chunk, order []entry, words int) error {
	for _, e := range order {
		head := c.heads[e.head:][:headBytes(words)]
		if err := w.add(head, c.data[e.data:][:lengthOf(head)]); err != nil {
			return err
		}
	}
	return w.flush()
}

func (w *runWriter) add(head, data []byte) error {
	if len(w.heads)+len(head)+len(w.data)+len(data) > blockBytes {
		if err := w.flush(); err != nil {
			return err
		}
		if len(data) > blockBytes {
			return w.writeBlock(head, data, 0)
		}
	}
	w.heads = append(w.heads, head...)
	w.data = append(w.data, data...)
	return nil
}

func (w *runWriter) flush() error {
	heads, data := w.heads, w.data
	w.heads, w.data = heads[:0], data[:0]
	if len(heads) == 0 {
		return nil
	}
	return w.writeBlock(heads, data, 0)
}

// writeBlock takes the offset at which the original may have the data.
func (w *runWriter) writeBlock(heads, data []byte, offset int64) error {
	header := blockHeader{HeadsBytes: uint32(len(heads)), DataBytes: uint32(len(data))}
	if w.original != nil && w.original.has(data, offset) {
		header.Original, header.Offset = w.original.number, offset
		header.Checksum = crc32.Checksum(data, castagnoli)
		data = nil
	}
	encoded, _ := binary.Append(nil, byteOrder, header) // it has a fixed size
	for _, part := range [][]byte{encoded, heads, data} {
		if _, err := w.file.Write(part); err != nil {
			return err
		}
	}
	return nil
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
		c.key[i] = byteOrder.Uint64(heads[headBytes(i):])
	}
	c.heads = heads[headBytes(len(c.key)):]
}

func newCursor(r run, words int) (*cursor, error) {
	c := &cursor{run: r, key: make([]uint64, words)}
	c.space = make([]byte, blockBytes+headBytes(words))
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
