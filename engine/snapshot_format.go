package engine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"time"
)

// docs/snapshots.md describes the format. What a released version wrote must always open.
const (
	snapshotMagic   = "reseq\x00"
	snapshotVersion = 1
	headerSize      = len(snapshotMagic) + 2 + 8
)

// ErrBadSnapshot is wrapped by the error for a snapshot that is cut, altered, newer, or of another kind.
var ErrBadSnapshot = errors.New("engine: bad snapshot")

func badSnapshot(cause string) error { return fmt.Errorf("%w: %s", ErrBadSnapshot, cause) }

// Codec turns values or keys into bytes and back, for a snapshot.
type Codec[T any] struct {
	Encode func(T) ([]byte, error)
	Decode func([]byte) (T, error) // may keep the slice
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func writeFrame(w io.Writer, body []byte) error {
	frame := binary.BigEndian.AppendUint16([]byte(snapshotMagic), snapshotVersion)
	frame = append(binary.BigEndian.AppendUint64(frame, uint64(len(body))), body...)
	return writeSnapshot(w, binary.BigEndian.AppendUint32(frame, crc32.Checksum(frame, castagnoli)))
}

func writeSnapshot(w io.Writer, file []byte) error {
	if _, err := w.Write(file); err != nil {
		return fmt.Errorf("engine: writing a snapshot: %w", err)
	}
	return nil
}

// readFrame reads no further than the snapshot's end. It allocates by what it
// has read, never by what the header claims.
func readFrame(r io.Reader) (body []byte, err error) {
	var frame bytes.Buffer
	read := func(n uint64) error {
		switch _, err := io.CopyN(&frame, r, int64(min(n, math.MaxInt64))); {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return badSnapshot("it is cut short")
		case err != nil:
			return fmt.Errorf("engine: reading a snapshot: %w", err)
		}
		return nil
	}
	err = read(uint64(headerSize))
	if start := frame.Bytes(); !bytes.HasPrefix([]byte(snapshotMagic), start[:min(len(start), len(snapshotMagic))]) {
		return nil, badSnapshot("it is not a snapshot")
	} else if err != nil {
		return nil, err
	}
	header := frame.Bytes()[len(snapshotMagic):]
	if version := binary.BigEndian.Uint16(header); version != snapshotVersion {
		return nil, badSnapshot(fmt.Sprintf("it has version %d, and this release reads version %d", version, snapshotVersion))
	}
	if err := read(binary.BigEndian.Uint64(header[2:])); err != nil {
		return nil, err
	}
	end := frame.Len()
	if err := read(crc32.Size); err != nil {
		return nil, err
	}
	all := frame.Bytes()
	if crc32.Checksum(all[:end], castagnoli) != binary.BigEndian.Uint32(all[end:]) {
		return nil, badSnapshot("its checksum does not match")
	}
	return all[headerSize:end], nil
}

// coder writes or reads each field that it is shown, so one function describes
// a layout for both ways. After an error it reads zeros.
type coder struct {
	reading bool
	data    []byte // so far, or what is left
	now     Time
	err     error
}

func (c *coder) require(holds bool, cause string) {
	if !holds && c.err == nil {
		c.err, c.data = badSnapshot(cause), nil
	}
}

func (c *coder) number(n *uint64) {
	if !c.reading {
		c.data = binary.AppendUvarint(c.data, *n)
		return
	}
	var size int
	if *n, size = binary.Uvarint(c.data); size > 0 {
		c.data = c.data[size:]
	}
	c.require(size > 0, "a number is malformed")
}

// bounded codes a number from 0 to limit.
func bounded[N ~int | ~int64](c *coder, n *N, limit N) {
	wide := uint64(*n)
	c.number(&wide)
	if c.require(wide <= uint64(limit), "a number is out of range"); c.reading && c.err == nil {
		*n = N(wide)
	}
}

func (c *coder) flag(b *bool) {
	n := 0
	if *b {
		n = 1
	}
	bounded(c, &n, 1)
	*b = n == 1
}

func (c *coder) duration(d *time.Duration) { bounded(c, d, math.MaxInt64) }

// instant codes a time as its age, which is how waits carry over to another clock.
func (c *coder) instant(t *Time) {
	age := max(c.now.Sub(*t), 0)
	if c.duration(&age); c.reading {
		*t = c.now.Add(-age)
	}
}

func list[E any](c *coder, elements *[]E, code func(*E)) {
	n := len(*elements)
	bounded(c, &n, math.MaxInt)
	for i := 0; i < n && c.err == nil; i++ {
		if c.reading { // one at a time, so that a false count allocates nothing
			*elements = append(*elements, *new(E))
		}
		code(&(*elements)[i])
	}
}

func encoded[T any](c *coder, value *T, codec Codec[T]) {
	if c.err != nil {
		return
	}
	var err error
	if c.reading {
		var size int
		bounded(c, &size, math.MaxInt)
		if c.require(size <= len(c.data), "a value is cut short"); c.err == nil {
			*value, err = codec.Decode(bytes.Clone(c.data[:size]))
			c.data = c.data[size:]
		}
	} else {
		var data []byte
		data, err = codec.Encode(*value)
		c.data = append(binary.AppendUvarint(c.data, uint64(len(data))), data...)
	}
	if err != nil {
		c.err = fmt.Errorf("engine: the snapshot's codec failed: %w", err)
	}
}
