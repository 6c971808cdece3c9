package bench

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
)

const (
	maxMessages = 100_000_000
	batchSize   = 32
)

// workload is a source in memory, with the output that it must give.
type workload struct {
	source *scenarios.Source
	input  []arrival
	result scenarios.Result
	sends  checksum
	gaps   []givenUp
	peakAt int // how much input has been pushed when the most is held
}

type arrival struct {
	at      engine.Time
	pos     uint64
	payload uint64
}

// givenUp is a gap that the engine skipped, once it had been pushed so much input.
type givenUp struct {
	pushed int
	next   uint64
}

// checksum is Fletcher's: it sees order, and costs a handler two additions.
type checksum struct{ sum, sumOfSums uint64 }

func (c *checksum) add(pos, payload uint64) {
	c.sum += pos ^ payload
	c.sumOfSums += c.sum
}

func pregenerate(source *scenarios.Source) (input []arrival, err error) {
	for c := range source.Commands {
		if len(input) == maxMessages {
			return nil, errors.New("more than 100 million commands do not fit a comparison; use --messages")
		}
		input = append(input, arrival{c.Arrival, c.Pos, c.Payload})
	}
	if len(input) == 0 {
		return nil, errors.New("no command arrives, so there is nothing to measure")
	}
	return input, nil
}

// newWorkload checks that all buffers give identical events. If batched, the
// output is that of batches, found from the pushes that the rules equate them to.
func newWorkload[V Value](source *scenarios.Source, buffers []Buffer[V], batched bool) (*workload, error) {
	if len(buffers) == 0 {
		return nil, errors.New("no buffers to measure")
	}
	input, err := pregenerate(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.Name, err)
	}
	inMemory := *source
	inMemory.Commands = commandsOf(input, batched)

	var first *workload
	var firstEvents uint64
	seed := maphash.MakeSeed()
	for _, buffer := range buffers {
		w := &workload{source: source, input: input}
		events, err := replayInto(w, &inMemory, buffer.New(), seed)
		if err != nil {
			return nil, fmt.Errorf("%s on buffer %s: %w", source.Name, buffer.Name, err)
		}
		if first == nil {
			first, firstEvents = w, events
		} else if events != firstEvents {
			return nil, fmt.Errorf("%s: %w: buffers %s and %s gave different events", source.Name, scenarios.ErrCheckFailed, buffers[0].Name, buffer.Name)
		}
	}
	return first, nil
}

// replayInto fills in the expected output, and returns a hash of all events.
func replayInto[V Value](w *workload, source *scenarios.Source, buffer engine.Buffer[V], seed maphash.Seed) (events uint64, err error) {
	var pushed, held, peak int
	w.result, err = scenarios.Replay(source, buffer, func(e scenarios.Event) error {
		events = maphash.Comparable(seed, [...]uint64{events, uint64(e.At), e.Pos, e.Count, e.Payload, uint64(e.Waited), uint64(e.Reason)})
		switch e.Kind {
		case scenarios.Push:
			pushed++
			if held++; held > peak {
				peak, w.peakAt = held, pushed
			}
		case scenarios.Send:
			held--
			w.sends.add(e.Pos, e.Payload)
		case scenarios.Drop:
			held--
		case scenarios.Skip:
			gap := givenUp{pushed, e.Pos + e.Count}
			if e.Reason == engine.Full {
				gap.pushed++ // by the push that is under way
			}
			w.gaps = append(w.gaps, gap)
		}
		return nil
	})
	return events, err
}

func commandsOf(input []arrival, batched bool) iter.Seq[scenarios.Command] {
	size := 1
	if batched {
		size = batchSize
	}
	return func(yield func(scenarios.Command) bool) {
		var sorted []arrival
		for batch := range slices.Chunk(input, size) {
			sorted = append(sorted[:0], batch...)
			slices.SortStableFunc(sorted, func(a, b arrival) int { return cmp.Compare(a.pos, b.pos) })
			for _, a := range sorted {
				if !yield(scenarios.Command{Pos: a.pos, Arrival: batch[len(batch)-1].at, Payload: a.payload}) {
					return
				}
			}
		}
	}
}
