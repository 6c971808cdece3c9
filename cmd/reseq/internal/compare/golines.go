package compare

import (
	"slices"
	"time"

	"github.com/reseq/reseq/cmd/reseq/internal/snippet"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/bytime"
	"github.com/reseq/reseq/scenarios"
)

// goLines returns the code that embeds a buffer, with the measured settings if all sources need the same code.
func goLines(buffer string, results []*Result) string {
	codeFor := func(r *Result) string { return snippet.ShapeOf(r.Source).Go(buffer, r.Source) }
	code := codeFor(results[0])
	switch {
	case !slices.ContainsFunc(results[1:], func(r *Result) bool { return codeFor(r) != code }):
		return code
	case bytime.Is(results[0].Source):
		return snippet.Example(buffer, results[0].Source)
	}
	usual := engine.Config{Capacity: engine.DefaultCapacity, MaxWait: 400 * time.Millisecond}
	return snippet.Example(buffer, &scenarios.Source{Config: engine.KeyedConfig{Config: usual}})
}
