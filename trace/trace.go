// Package trace reads recorded streams.
package trace

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/extra"
)

const (
	maxRows     = 100_000_000
	maxRowBytes = 16 << 20
	maxSize     = 1<<28 - 1
)

var errTooManyRows = errors.New("more than 100 million rows; split the trace")

// The values of Options.RowOrder: the rows came as they stand in the file, or in the order of their arrival times.
const (
	FileOrder = "file"
	TimeOrder = "time"
)

// Options settle what a file does not. Each is optional.
type Options struct {
	// The names of columns. "none" ignores one that would otherwise be found by its name.
	Position, Arrival, Origin string
	Key, Epoch, Size          string
	Partition, Worker         string
	Count, Last               string // at most one of them

	MoreKeys []string // columns that make up the key together with Key

	// With Time, the rows have no positions. That column gives their origins, and Source their keys.
	Time, Source string

	Order       []string // the statuses that stand for positions
	TimeUnit    string   // s, ms, us or ns
	DecimalMark string   // "." or ","
	RowOrder    string
	Period      time.Duration
	Wrap        int // the bits of the positions, if they wrap

	isStream bool  // the rows need no arrivals
	by       Order // for a stream
}

func (o Options) namesColumns() bool {
	return o.Position+o.Arrival+o.Origin+o.Key+o.Epoch+o.Size+o.Partition+o.Worker+o.Count+o.Last+o.Time+o.Source != "" || len(o.Order)+len(o.MoreKeys) > 0
}

// Row is one recorded arrival.
type Row struct {
	Pos                           uint64
	Origin, Arrival               engine.Time
	Key, Epoch, Partition, Worker uint32 // numbered from 0
	Size                          uint32
	Count                         uint64 // of positions, if the trace has counts; then 0 is a heartbeat
}

// Trace is a whole recording, in order of arrival.
type Trace struct {
	extra.Reading
	Notes                     []string // what was taken for what, to be shown to the user
	Keys, Partitions, Workers []string
	Wrap                      int // the bits of the positions, if the format says that they wrap
	Epochs                    int
	HasSizes, HasCounts       bool
	HasArrivals               bool // they were recorded, and not made up

	len                                 int
	pos, count                          series[uint64]
	arrival, delay                      series[engine.Time]
	key, epoch, partition, worker, size series[uint32]
	order                               []uint32 // of the rows by arrival, if that is not the file's

	rowOrder      string
	hasEventTimes bool
	hasEmptyEpoch bool
	emptyEpoch    uint32
}

// LineError is a fault at one line of the input.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

// Rows yields the rows in order of arrival.
func (t *Trace) Rows() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for n := range uint32(t.len) {
			i := t.arrived(n)
			arrival := t.arrival.at(i)
			if !yield(Row{t.pos.at(i), arrival - t.delay.at(i), arrival, t.key.at(i), t.epoch.at(i), t.partition.at(i), t.worker.at(i), t.size.at(i), t.count.at(i)}) {
				return
			}
		}
	}
}

// arrived returns the row that came after n others.
func (t *Trace) arrived(n uint32) uint32 {
	if t.order != nil {
		return t.order[n]
	}
	return n
}

func (t *Trace) add(row Row) {
	t.pos.set(t.len, row.Pos)
	t.count.set(t.len, row.Count)
	t.arrival.set(t.len, row.Arrival)
	t.delay.set(t.len, row.Arrival-row.Origin)
	t.key.set(t.len, row.Key)
	t.epoch.set(t.len, row.Epoch)
	t.size.set(t.len, row.Size)
	t.partition.set(t.len, row.Partition)
	t.worker.set(t.len, row.Worker)
	t.len++
}

// moveArrival leaves the origin where it is, if the row has one of its own.
func (t *Trace) moveArrival(row uint32, to engine.Time) {
	if delay := t.delay.at(row); delay != 0 || t.hasEventTimes {
		t.delay.set(int(row), delay+to-t.arrival.at(row))
	}
	t.arrival.set(int(row), to)
}

func (t *Trace) notef(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
