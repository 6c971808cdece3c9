// Package extra is the command's way into package scenarios, for the flags that
// scenarios.Options, which is released, has no field for.
package extra

import (
	"fmt"
	"time"
)

// ByPosition is the Options.Time that keeps even a scenario with sources from being ordered by time.
const ByPosition = "none"

// Options add to scenarios.Options. Zero values change nothing.
type Options struct {
	MaxBack *uint64

	// Keys are the columns that make up a trace's key, in place of scenarios.Options.Key.
	Keys []string
	// A trace's column of counts, or of last positions.
	Count, Last string
	// RowOrder is "file" or "time", for a trace that leaves its order of arrival in doubt.
	RowOrder string

	// A trace's columns of event times and of sources, and the sorter's settings.
	Time, Source       string
	Lateness, MaxAhead *time.Duration

	// MaxArrivals refuses a scenario that would deliver more messages.
	MaxArrivals int64
}

// Timing is what a scenarios.Source has no exported field for.
// The sorter's Capacity, MaxWait and IdleTimeout are in the source's Config.
type Timing struct {
	// On says that the messages are ordered by their Origin, and that their Key is their source.
	On                 bool
	Lateness, MaxAhead time.Duration
	// HasArrivals is false for a trace whose arrival times were made up.
	HasArrivals bool
}

// Reading is what the reader of a trace found, for code that acts on it. People get it in the source's Notes.
type Reading struct {
	// Columns spells what the columns were taken for.
	Columns string
	// TimesAsPositions is the quoted name of the column of positions, if that seems to hold times.
	TimesAsPositions string
	// StalledShare of the rows lie in long stretches in which the clock stands still.
	StalledShare float64
}

// OnlyByPosition refuses a flag for a source that is ordered by event time.
func OnlyByPosition(flag string) error {
	return fmt.Errorf("--%s is for the order by position, and this is ordered by event time", flag)
}

// Package scenarios imports this one, so its types can only be type parameters here.
var opener, timingOf, readingOf any

// Register is called by package scenarios as it starts.
func Register[Source, Released any](open func(string, Released, Options) (*Source, error), timing func(*Source) *Timing, reading func(*Source) Reading) {
	opener, timingOf, readingOf = open, timing, reading
}

// Open is scenarios.Open with more options. Source is scenarios.Source, and Released is scenarios.Options.
func Open[Source, Released any](name string, released Released, more Options) (*Source, error) {
	return opener.(func(string, Released, Options) (*Source, error))(name, released, more)
}

// TimingOf points into a scenarios.Source, so a copy of the source has a Timing of its own.
func TimingOf[Source any](source *Source) *Timing { return timingOf.(func(*Source) *Timing)(source) }

// ReadingOf is zero for a scenarios.Source that is no trace.
func ReadingOf[Source any](source *Source) Reading { return readingOf.(func(*Source) Reading)(source) }
