package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reseq/reseq/trace/internal/number"
	"github.com/reseq/reseq/trace/internal/stamp"
	"github.com/reseq/reseq/trace/internal/text"
)

// Order is what rows are put in order by.
type Order uint8

// With Either, it is a column of positions if there is one, and else a time. Naming a column that only one of
// the orders has, or the bits of Wrap, chooses that order.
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

	// For dates that are not found, or that do not say everything.
	TimeFormat string         // a layout for strptime
	TimeRegex  string         // finds the time in a line of a log: its first group, or else its whole match
	Zone       *time.Location // of times that show none; nil is UTC
	Year       int            // of the first time, if it shows none
	// Without Year, the first time is the one nearest to Near, or else in the year before Written, which is now if it is zero.
	Near, Written time.Time
	// These make a guess the same for several inputs. They take values of Layout.DateOrders and Layout.GuessedUnit.
	DateOrder, GuessedUnit string

	// OrderOnly is for a caller of Next that puts the text of the rows in order. It needs no unit of time, and no arrivals.
	// By position, a row still has its Arrival if a column gives one, and else that of the row before.
	OrderOnly bool
	// IsLive says that more input may be long in coming, so that Open waits only until it knows the format.
	IsLive bool
}

// Validate refuses options that are out of range or contradict each other. Its errors call them by the flags of the reseq command.
func (o Options) Validate() error {
	if o.Count != "" && o.Last != "" {
		return errors.New("--count and --last both give a row's range, so give only one of them")
	}
	if o.Wrap < 0 || o.Wrap > 63 {
		return fmt.Errorf("--wrap is %d; use the bits of the counter, at most 63", o.Wrap)
	}
	if o.RowOrder != "" && o.RowOrder != FileOrder && o.RowOrder != TimeOrder {
		return errors.New("--row-order takes file or time")
	}
	for i, status := range o.Statuses {
		if status == "" || slices.ContainsFunc(o.Statuses[:i], func(earlier string) bool { return strings.EqualFold(earlier, status) }) {
			return errors.New("--order takes each status once, with commas between them")
		}
	}
	if _, isKnown := number.UnitDigits[o.TimeUnit]; o.TimeUnit != "" && !isKnown {
		return fmt.Errorf("--time-unit is %s; use s, ms, us or ns", text.Quote(o.TimeUnit))
	}
	return o.forDates().Check()
}

// order returns By, or the order that another option implies.
func (o Options) order() Order {
	ofPositions := Columns{Position: o.Position, Origin: o.Origin, Epoch: o.Epoch, Size: o.Size, Partition: o.Partition, Worker: o.Worker, Count: o.Count, Last: o.Last}
	switch {
	case o.Time != "":
		return ByTime
	case !ofPositions.IsZero() || o.Statuses != nil || o.Wrap != 0:
		return cmp.Or(o.By, ByPosition)
	case o.Source != "":
		return cmp.Or(o.By, ByTime)
	}
	return o.By
}

func (o Options) namesColumns() bool { return !o.IsZero() || len(o.Statuses) > 0 }

func (o Options) forDates() stamp.Options {
	return stamp.Options{
		Format: o.TimeFormat, Regex: o.TimeRegex, Zone: o.Zone, Year: o.Year, Near: o.Near, Written: o.Written,
		DateOrder: o.DateOrder, DecimalMark: cmp.Or(o.DecimalMark, ".")[0],
	}
}
