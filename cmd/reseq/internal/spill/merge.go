package spill

import (
	"bufio"
	"context"
	"slices"
)

const (
	// mostRuns is how many runs are read side by side. More are first merged into longer ones.
	mostRuns  = 256
	readBytes = 64 << 10
)

// Visit is given a record, whose memory is valid only during the call. An error ends the merge.
type Visit func(key []uint64, tag uint32, data []byte) error

// Merge visits the records of all sorters in the order of their keys, which must be of one length. Equal keys go by
// sorter, and then in the order in which they were added. It may be called again, but nothing more may be added.
func Merge(ctx context.Context, visit Visit, sorters ...*Sorter) error {
	var runs []run
	words := 0
	for _, s := range sorters {
		err := s.finish()
		for err == nil && len(s.runs) > max(mostRuns/len(sorters), 1) {
			err = s.lengthenRuns(ctx)
		}
		if err != nil {
			return err
		}
		runs, words = append(runs, s.runs...), s.words
	}
	return mergeRuns(ctx, runs, words, visit)
}

// lengthenRuns merges neighbouring runs into a new file, which takes the place of the old one.
func (s *Sorter) lengthenRuns(ctx context.Context) error {
	file, err := NewFile()
	if err != nil {
		return err
	}
	defer s.file.Close()
	short := s.runs
	s.file, s.runs = file, nil
	w := bufio.NewWriterSize(file, writeBytes)
	header := make([]byte, headerBytes(s.words))
	for group := range slices.Chunk(short, mostRuns) {
		start := file.Size()
		err := mergeRuns(ctx, group, s.words, func(key []uint64, tag uint32, data []byte) error {
			putHeader(header, key, tag, len(data))
			_, _ = w.Write(header) // an error stays in w
			_, err := w.Write(data)
			return err
		})
		if err == nil {
			err = w.Flush()
		}
		if err != nil {
			return err
		}
		s.runs = append(s.runs, run{file, start, file.Size()})
	}
	return nil
}

// cursor stands at a record of a run. It has read the header, but maybe not the data, since the longest
// records of all runs would not fit the memory together.
type cursor struct {
	run           // what has not been read
	buffer []byte // what has, from the record on
	space  []byte // of which buffer is a part
	key    []uint64
	index  int // of the run
}

func (c *cursor) isBefore(other *cursor) bool {
	for i, word := range c.key {
		if word != other.key[i] {
			return word < other.key[i]
		}
	}
	return c.index < other.index
}

// fill reads on, so that the buffer takes up all of space unless the run ends first.
func (c *cursor) fill(ctx context.Context, space []byte) error {
	kept := copy(space, c.buffer)
	more := min(int64(len(space)-kept), c.end-c.start)
	c.buffer = space[:kept+int(more)]
	if more == 0 {
		return nil
	}
	if _, err := c.source.ReadAt(c.buffer[kept:], c.start); err != nil {
		return err
	}
	c.start += more
	return ctx.Err()
}

func mergeRuns(ctx context.Context, runs []run, words int, visit Visit) error {
	header := headerBytes(words)
	var cursors []*cursor // a heap, which a sorted slice is too
	for i, r := range runs {
		c := &cursor{run: r, space: make([]byte, min(readBytes, r.end-r.start)), key: make([]uint64, words), index: i}
		if err := c.fill(ctx, c.space); err != nil {
			return err
		}
		readKey(c.key, c.buffer)
		cursors = append(cursors, c)
	}
	slices.SortStableFunc(cursors, func(a, b *cursor) int { return slices.Compare(a.key, b.key) })

	var long []byte // for a record that does not fit its cursor's space
	for len(cursors) > 0 {
		c := cursors[0]
		size := header + dataBytes(c.buffer)
		if size > len(c.buffer) {
			space := c.space
			if size > len(space) {
				long = slices.Grow(long[:0], size)
				space = long[:size]
			}
			if err := c.fill(ctx, space); err != nil {
				return err
			}
		}
		if err := visit(c.key, tagOf(c.buffer), c.buffer[header:size]); err != nil {
			return err
		}
		if c.buffer = c.buffer[size:]; len(c.buffer) < header {
			if err := c.fill(ctx, c.space); err != nil {
				return err
			}
		}
		if len(c.buffer) > 0 {
			readKey(c.key, c.buffer)
		} else {
			cursors[0] = cursors[len(cursors)-1]
			cursors = cursors[:len(cursors)-1]
		}
		siftDown(cursors)
	}
	return nil
}

// siftDown moves the first cursor to its place. It looks from the top, where the cursor stays if its run goes on.
func siftDown(cursors []*cursor) {
	for parent, child := 0, 1; child < len(cursors); parent, child = child, 2*child+1 {
		if child+1 < len(cursors) && cursors[child+1].isBefore(cursors[child]) {
			child++
		}
		if cursors[parent].isBefore(cursors[child]) {
			return
		}
		cursors[parent], cursors[child] = cursors[child], cursors[parent]
	}
}
