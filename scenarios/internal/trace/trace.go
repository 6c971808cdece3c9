// Package trace reads recorded streams.
package trace

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reseq/reseq/engine"
)

const (
	maxRows     = 100_000_000
	maxRowBytes = 16 << 20
	maxSize     = 1<<28 - 1
)

// Options settle what a file does not. Each is optional.
type Options struct {
	Position, Arrival, Origin string // column names
	Key, Epoch, Size          string
	TimeUnit                  string // s, ms, us or ns
	DecimalMark               string // "." or ","
	Period                    time.Duration
}

// Row is one recorded arrival.
type Row struct {
	Pos             uint64
	Origin, Arrival engine.Time
	Key, Epoch      uint32 // numbered from 0
	Size            uint32
}

// Trace is a whole recording, in order of arrival.
type Trace struct {
	Notes    []string // what was taken for what, to be shown to the user
	Keys     []string
	Epochs   int
	HasSizes bool

	len              int
	pos              series[uint64]
	arrival, delay   series[engine.Time]
	key, epoch, size series[uint32]
	order            []uint32 // of the rows by arrival, if that is not the file's
}

// LineError is a fault at one line of the input.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// Decode turns the bytes of a text file into UTF-8 with no byte-order mark.
func Decode(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// Read reads a table with a header row.
func Read(r io.Reader, options Options) (*Trace, error) {
	t := new(Trace)
	if err := readTable(Decode(r), options, t); err != nil {
		return nil, err
	}
	t.checkOrder()
	return t, nil
}

// Rows yields the rows in order of arrival.
func (t *Trace) Rows() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for i := range uint32(t.len) {
			if t.order != nil {
				i = t.order[i]
			}
			arrival := t.arrival.at(i)
			if !yield(Row{t.pos.at(i), arrival - t.delay.at(i), arrival, t.key.at(i), t.epoch.at(i), t.size.at(i)}) {
				return
			}
		}
	}
}

func (t *Trace) add(row Row) error {
	if t.len == maxRows {
		return errors.New("more than 100 million rows; split the trace")
	}
	t.pos.set(t.len, row.Pos)
	t.arrival.set(t.len, row.Arrival)
	t.delay.set(t.len, row.Arrival-row.Origin)
	t.key.set(t.len, row.Key)
	t.epoch.set(t.len, row.Epoch)
	t.size.set(t.len, row.Size)
	t.len++
	return nil
}

func (t *Trace) notef(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}
