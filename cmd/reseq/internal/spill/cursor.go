package spill

import (
	"encoding/binary"
	"slices"
)

// cursor stands at a record of a run. It reads a block's data only when its first record is due,
// since the longest records of all runs would not fit the memory together.
type cursor struct {
	run // the blocks that are still to come

	key        []uint64
	tag        uint32
	at, length int // of its data in the block's

	block            blockHeader
	heads            []byte // of the records after this one
	data             []byte // of the block, if hasData
	hasData          bool
	space, dataSpace []byte
}

// next moves to the next record of the block.
func (c *cursor) next() {
	heads := c.heads
	first := byteOrder.Uint64(heads)
	c.at += c.length
	c.tag, c.length = uint32(first>>32), int(uint32(first))
	for i := range c.key {
		c.key[i] = byteOrder.Uint64(heads[headBytes(i):])
	}
	c.heads = heads[headBytes(len(c.key)):]
	if c.block.HasStarts {
		c.at, c.heads = int(byteOrder.Uint32(c.heads)), c.heads[startBytes:]
	}
}

func newCursor(r run, words int) (*cursor, error) {
	c := &cursor{run: r, key: make([]uint64, words)}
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
	c.at, c.length = 0, 0
	c.next()
	return nil
}

func (c *cursor) read(length int) error {
	c.space = slices.Grow(c.space[:0], length)[:length]
	_, err := c.file.ReadAt(c.space, c.start)
	c.start += int64(length)
	return err
}

// readData puts a long record into memory that all cursors share.
func (c *cursor) readData(long *[]byte) error {
	length := int(c.block.DataBytes)
	space := &c.dataSpace
	if length > spanBytes {
		space = long
	}
	if length > cap(*space) {
		*space = make([]byte, length+blockBytes/8) // the next blocks may be a little longer
	}
	c.data, c.hasData = (*space)[:length], true
	if c.block.Original != 0 {
		return c.originals[c.block.Original-1].read(c.data, c.block.Offset, c.block.Checksum)
	}
	_, err := c.file.ReadAt(c.data, c.start)
	c.start += int64(length)
	return err
}
