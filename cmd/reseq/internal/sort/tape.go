package sort

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/reseq/reseq/cmd/reseq/internal/spill"
	"github.com/reseq/reseq/engine"
)

// record is a line that waits for its place by position. Unless it is a row, only from and text count.
type record struct {
	isRow, isOutlier bool
	from             uint32 // the tag of its origin
	key, epoch       uint32 // numbered by their names; epoch 0 is none
	line             uint32
	pos, count       uint64
	at               engine.Time
	text             []byte
}

// A record is stored as the length of its text, its fields in turn, and the text.
const recordHeaderBytes = 4 + 2 + 4*4 + 3*8

func (r *record) appendHeader(stored []byte, textBytes int) []byte {
	var marks [2]byte
	for i, isSet := range [...]bool{r.isRow, r.isOutlier} {
		if isSet {
			marks[i] = 1
		}
	}
	stored = append(binary.LittleEndian.AppendUint32(stored, uint32(textBytes)), marks[:]...)
	for _, n := range [...]uint32{r.from, r.key, r.epoch, r.line} {
		stored = binary.LittleEndian.AppendUint32(stored, n)
	}
	for _, n := range [...]uint64{r.pos, r.count, uint64(r.at)} {
		stored = binary.LittleEndian.AppendUint64(stored, n)
	}
	return stored
}

// decode keeps stored for the text.
func (r *record) decode(stored []byte) {
	order := binary.LittleEndian
	*r = record{
		isRow: stored[4] == 1, isOutlier: stored[5] == 1,
		from: order.Uint32(stored[6:]), key: order.Uint32(stored[10:]), epoch: order.Uint32(stored[14:]), line: order.Uint32(stored[18:]),
		pos: order.Uint64(stored[22:]), count: order.Uint64(stored[30:]), at: engine.Time(order.Uint64(stored[38:])),
		text: stored[recordHeaderBytes:],
	}
}

// tape keeps records to be read again in their order.
type tape struct {
	*spill.File
	stored []byte // the latest, for its memory
}

func (t *tape) add(r *record, text string) error {
	t.stored = append(r.appendHeader(t.stored[:0], len(text)), text...)
	_, err := t.Write(t.stored)
	return err
}

// play visits the records between two sizes that the tape has had.
func (t *tape) play(ctx context.Context, start, end int64, visit func(*record) error) error {
	if err := t.Flush(); err != nil {
		return err
	}
	section := io.NewSectionReader(t, start, end-start)
	input := bufio.NewReaderSize(readerFunc(func(p []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, ErrInterrupted
		}
		return section.Read(p)
	}), 64<<10)
	var r record
	for ; start < end; start += int64(len(t.stored)) {
		length, err := input.Peek(4)
		if err != nil {
			return err
		}
		size := recordHeaderBytes + int(binary.LittleEndian.Uint32(length))
		t.stored = slices.Grow(t.stored[:0], size)[:size]
		if _, err := io.ReadFull(input, t.stored); err != nil {
			return err
		}
		r.decode(t.stored)
		if err := visit(&r); err != nil {
			return err
		}
	}
	return nil
}
