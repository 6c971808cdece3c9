package replay

import (
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/ringbuf"
	"github.com/reseq/reseq/scenarios"
)

type word = [1]uint64

// Run replays a source on the default buffer.
func Run(source *scenarios.Source, observe func(scenarios.Event) error) (scenarios.Result, error) {
	return scenarios.Replay(source, func() engine.Buffer[word] { return ringbuf.New[word]() }, observe)
}
