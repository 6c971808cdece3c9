package replay

import (
	"slices"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/bytime"
	"github.com/reseq/reseq/ringbuf"
	"github.com/reseq/reseq/scenarios"
)

type word = [1]uint64

// Result sums up a replay by position or by event time.
type Result struct {
	scenarios.Result
	Sorter bytime.Outcome // only by event time
}

// Run replays a source on the ring, or on the sorter if it is ordered by event time.
func Run(source *scenarios.Source, observe func(scenarios.Event) error) (Result, error) {
	return RunOn(func() engine.Buffer[word] { return ringbuf.New[word]() }, source, observe)
}

// RunOn is Run with another buffer in place of the ring.
func RunOn(newBuffer func() engine.Buffer[word], source *scenarios.Source, observe func(scenarios.Event) error) (r Result, err error) {
	if bytime.Is(source) {
		r.Result, r.Sorter, err = bytime.Replay(source, observe)
	} else {
		r.Result, err = scenarios.Replay(source, newBuffer, observe)
	}
	return r, err
}

// Warnings say what is risky about a source's settings.
func Warnings(source *scenarios.Source, r Result) []string {
	if bytime.Is(source) {
		return withoutEmpty(stallWarning(source, r))
	}
	return withoutEmpty(Warning(source, r.Result), LagWarning(source, r.Result))
}

func withoutEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}
