package compare

import (
	"slices"
	"time"

	"github.com/reseq/reseq/cmd/reseq/internal/snippet"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
)

// goLines returns the code that embeds a buffer, with the measured settings if all sources need the same code.
func goLines(buffer string, results []*Result) string {
	codeFor := func(r *Result) string { return snippet.ShapeOf(r.Source).Go(buffer, r.Source) }
	code := codeFor(results[0])
	switch {
	case !slices.ContainsFunc(results[1:], func(r *Result) bool { return codeFor(r) != code }):
		return code
	case results[0].Source.Order == scenarios.ByTime:
		return snippet.Example(buffer, results[0].Source)
	}
	usual := new(scenarios.Source)
	usual.Config.Capacity, usual.Config.MaxWait = engine.DefaultCapacity, 400*time.Millisecond
	return snippet.Example(buffer, usual)
}
