// Package stamp is the one parser of dates and times, in the cells of tables and in the lines of text logs.
//
// It works in three steps. The scanner reads the fields of a time as they are written: any date of the
// table in shapes.go, a time of day, and then AM or PM, a zone and a year. A [Log] or a [Column] learns from
// a sample where the time stands, and which of those last three belong to it and not to the message.
// The timeline turns the fields into an instant, and fills in what they leave open from the times before:
//
//   - Of the orders of day, month and year, those are given up that make a date impossible, or that tear
//     apart lines which another order puts within hours of each other. If those that remain put the dates
//     in different orders, the input is refused with an [AmbiguousError].
//   - A date with no year, and a time with no date, follow the time before, unless they are a short step back.
//   - A time with no zone is in [Options.Zone]. Without that it is local if other times of the sample have
//     a zone, and else in UTC. In the hour that a zone repeats, it is the first of the two
//     unless that would be a step back.
//   - A leap second is squeezed into the last microsecond of its minute, which keeps the order.
package stamp

import (
	"errors"
	"fmt"
	"time"
)

// Options say what the times themselves do not.
type Options struct {
	Format string         // a layout for strptime, in place of those that are known
	Regex  string         // finds the time in a line: its first group, or else its whole match
	Zone   *time.Location // of times that show none; nil is UTC
	Year   int            // of the first time, if it shows none

	// DateOrder is one of Shows.DateOrders. It is taken where the sample allows several.
	DateOrder string

	// Without Year, a first time that shows no year or no date is the one nearest to Near.
	// If that is zero too, it is in the year before Written, which is now if it is zero.
	Near, Written time.Time

	DecimalMark byte // of numbers in a log; 0 is a point
}

// Check reports an option that cannot be used. The other functions ignore such an option.
func (o Options) Check() error {
	if o.Year != 0 && (o.Year < firstYear || o.Year > lastYear) {
		return fmt.Errorf("--year is %d; use a year from %d to %d", o.Year, firstYear, lastYear)
	}
	if _, err := newFormat(o.Format); err != nil {
		return err
	}
	_, err := compileRegex(o.Regex)
	return err
}

// Shows tells what the times that were read say of themselves.
type Shows struct {
	Zone, Year, Date bool

	// Doubt, if not empty, says why the instants are a guess although their order is not, and names the
	// flag that settles it. Such times cannot be compared with those of another input.
	Doubt string
	// GapsAreInDoubt is set if the guess also decides how far the times are apart.
	GapsAreInDoubt bool

	// These say what the guess is about.
	DateOrders  []string // that are still possible, such as "dmy", if the dates' shape has several
	GuessedZone string   // a name that is unknown or has several meanings
}

// ErrNoTime is the error for a cell that is not written as a time.
var ErrNoTime = errors.New("is neither a number nor a date and time like 2025-03-31 14:05:09.250")

// AmbiguousError says that the times have two readings with different orders. It is a fault of the
// whole input, whereas any other error is one of a single time.
type AmbiguousError struct{ reason string }

func (e *AmbiguousError) Error() string { return e.reason }

// IsAmbiguous reports whether err is or wraps an [AmbiguousError].
func IsAmbiguous(err error) bool {
	_, found := errors.AsType[*AmbiguousError](err)
	return found
}
