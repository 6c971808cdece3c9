package bytime

import (
	"slices"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/outlier"
	"github.com/reseq/reseq/scenarios"
)

// SteadyClock is for a trace whose rows arrive at the highest event time so far. It keeps wild times from
// moving that clock, which would fire every deadline at once and then stand still.
func SteadyClock(source *scenarios.Source) {
	wild := slices.DeleteFunc(FindWild(source), func(w outlier.Time) bool { return w.Ahead < 0 })
	if len(wild) == 0 {
		return
	}
	all := source.Messages
	judged := func(yield func(m scenarios.Message, isWild bool) bool) {
		index, rest := 0, wild
		for m := range all {
			isWild := len(rest) > 0 && rest[0].Index == index
			if isWild {
				rest = rest[1:]
			}
			index++
			if !yield(m, isWild) {
				return
			}
		}
	}
	var start engine.Time
	for m, isWild := range judged {
		if !isWild {
			start = m.Origin
			break
		}
	}
	source.Notes = append(source.Notes, "wild times do not move the clock of arrival")
	source.Messages = func(yield func(scenarios.Message) bool) {
		now := start
		for m, isWild := range judged {
			if !isWild {
				now = max(now, m.Origin)
			}
			m.Arrival = now
			if !yield(m) {
				return
			}
		}
	}
}

// FindWild returns the wild times in order of arrival.
func FindWild(source *scenarios.Source) []outlier.Time {
	return outlier.FindTimes(func(yield func(uint32, engine.Time) bool) {
		for m := range source.Messages {
			if !yield(m.Key, m.Origin) {
				return
			}
		}
	}, len(source.Keys), Config(source).MaxAhead)
}
