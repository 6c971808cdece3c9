package trace

import "time"

// Order is what rows are put in order by.
type Order uint8

// With Either, it is a column of positions if there is one, and else a time.
const (
	Either Order = iota
	ByPosition
	ByTime
)

// The values of Options.RowOrder: the rows came as they stand in the file, or in the order of their arrival times.
const (
	FileOrder = "file"
	TimeOrder = "time"
)

// Columns names the columns that are not found by their usual names. "none" ignores one that would be.
type Columns struct {
	Position, Arrival, Origin string
	Keys                      []string // together they make up a row's key
	Epoch, Size               string
	Partition, Worker         string
	Count, Last               string // at most one of them

	// With Time, the rows have no positions. That column gives their origins, and Source their keys.
	Time, Source string
}

// IsZero reports whether no column is named.
func (c Columns) IsZero() bool {
	names := [...]string{c.Position, c.Arrival, c.Origin, c.Epoch, c.Size, c.Partition, c.Worker, c.Count, c.Last, c.Time, c.Source}
	return len(c.Keys) == 0 && names == [len(names)]string{}
}

// key returns the first column of the key, or "".
func (c Columns) key() string {
	if len(c.Keys) == 0 {
		return ""
	}
	return c.Keys[0]
}

// Options settle what a file does not. Each is optional.
type Options struct {
	Columns

	By          Order
	Statuses    []string // in their order, if they stand for the positions
	TimeUnit    string   // s, ms, us or ns
	DecimalMark string   // "." or ","
	RowOrder    string
	Period      time.Duration // between the rows of a trace that has no arrival times
	Wrap        int           // the bits of the positions, if they wrap
	Written     time.Time     // about when the input ends, which gives the year to dates that have none; zero means now

	isStream bool // the rows need no arrivals
}

func (o Options) namesColumns() bool { return !o.IsZero() || len(o.Statuses) > 0 }
