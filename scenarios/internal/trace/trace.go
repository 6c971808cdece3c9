// Package trace reads recorded streams.
package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/reseq/reseq/engine"
)

const (
	maxRows     = 100_000_000
	maxRowBytes = 16 << 20
	// Rows are kept in chunks, because growing one slice would need twice their memory.
	chunkRows = 1 << 16
)

// Options settle what a file does not. Each is optional.
type Options struct {
	Position, Arrival, Origin string // column names
	TimeUnit                  string // s, ms, us or ns
	DecimalMark               string // "." or ","
	Period                    time.Duration
}

// Row is one recorded arrival.
type Row struct {
	Pos             uint64
	Origin, Arrival engine.Time
}

// Trace is a whole recording, in order of arrival.
type Trace struct {
	Notes  []string // what was taken for what, to be shown to the user
	chunks [][]Row
	len    int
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
		for _, chunk := range t.chunks {
			for _, row := range chunk {
				if !yield(row) {
					return
				}
			}
		}
	}
}

// Lowest returns the lowest position at which a stream can start, among the first n rows.
func (t *Trace) Lowest(n int64) uint64 {
	lowest := uint64(math.MaxUint64 - 1)
	for row := range t.Rows() {
		if n--; n < 0 {
			break
		}
		lowest = min(lowest, row.Pos)
	}
	return lowest
}

func (t *Trace) add(row Row) error {
	if t.len == maxRows {
		return errors.New("more than 100 million rows; split the trace")
	}
	if t.len%chunkRows == 0 {
		t.chunks = append(t.chunks, make([]Row, 0, min(t.len, chunkRows)))
	}
	last := &t.chunks[len(t.chunks)-1]
	*last = append(*last, row)
	t.len++
	return nil
}

func (t *Trace) notef(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}

// checkOrder notices exports that are sorted by something other than arrival.
func (t *Trace) checkOrder() {
	var posRises, posFalls, timeRises, timeFalls int
	previous := t.chunks[0][0]
	for row := range t.Rows() {
		tally(cmp.Compare(row.Pos, previous.Pos), &posRises, &posFalls)
		tally(cmp.Compare(row.Arrival, previous.Arrival), &timeRises, &timeFalls)
		previous = row
	}
	switch {
	case timeFalls == 0:
	case timeRises == 0:
		t.notef("the rows run from newest to oldest; taking them in reverse")
		slices.Reverse(t.chunks)
		for _, chunk := range t.chunks {
			slices.Reverse(chunk)
		}
	case posFalls == 0 || posRises == 0:
		t.notef("the rows are sorted by position; taking them in order of arrival time instead")
		t.sortByArrival()
	default:
		t.notef("the arrival time steps backwards %d times; taking the rows as they stand, with the clock standing still there", timeFalls)
	}
}

func tally(order int, rises, falls *int) {
	switch {
	case order > 0:
		*rises++
	case order < 0:
		*falls++
	}
}

func (t *Trace) sortByArrival() {
	rows := slices.Concat(t.chunks...)
	t.chunks = [][]Row{rows}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Or(cmp.Compare(a.Arrival, b.Arrival), cmp.Compare(a.Pos, b.Pos)) })
}
