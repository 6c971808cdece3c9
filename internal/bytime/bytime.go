// Package bytime runs a source that is ordered by event time through the sorter, in virtual time.
package bytime

import (
	"github.com/reseq/reseq/engine/eventtime"
	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/scenarios"
)

// Is reports whether a source is ordered by event time.
func Is(source *scenarios.Source) bool { return extra.TimingOf(source).On }

// LacksArrivals reports whether a source is ordered by event time, and its receiver's clock is made up.
func LacksArrivals(source *scenarios.Source) bool {
	return Is(source) && !extra.TimingOf(source).HasArrivals
}

// Config returns a source's settings. They have room for all its senders.
func Config(source *scenarios.Source) eventtime.Config {
	timing, c := extra.TimingOf(source), source.Config
	config := eventtime.Config{
		Lateness: timing.Lateness, MaxAhead: timing.MaxAhead, MaxWait: c.MaxWait, Capacity: c.Capacity, IdleTimeout: c.IdleTimeout,
	}
	if len(source.Keys) > eventtime.DefaultMaxSources {
		config.MaxSources = len(source.Keys)
	}
	return config
}

// Announced returns the senders that a program would announce: all that send something, if there are several.
func Announced(source *scenarios.Source) (names []string) {
	if len(source.Keys) < 2 {
		return nil
	}
	seen := make([]bool, len(source.Keys))
	for m := range source.Messages {
		if !seen[m.Key] {
			seen[m.Key], names = true, append(names, source.Keys[m.Key])
		}
		if len(names) == len(seen) {
			break
		}
	}
	return names
}
