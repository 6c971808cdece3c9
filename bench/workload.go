package bench

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
)

const (
	maxMessages = 100_000_000
	batchSize   = 32
)

// workload is a source in memory, with the output that it must give.
type workload struct {
	source  *scenarios.Source
	input   []message
	times   []engine.Time     // of arrival
	streams []stream          // only of a keyed source
	firsts  map[stream]uint64 // where each starts
	// The engine has dropped a stray, or restarted.
	hasOutliers bool
	// Only of a Counted source.
	counts     []uint64
	hasRanges  bool
	heartbeats []heartbeat

	result scenarios.Result
	sends  checksum
	gaps   []givenUp
	// Under Strict, the payloads that were dropped.
	dropped map[uint64]bool
	// Unless the source is plain, each sent payload's place among those of its key.
	ranks  map[uint64]uint64
	peakAt int // how much input has been pushed when the most is held
}

// message carries only the payload's word. A runner builds the full value as it pushes,
// so that large values come from the cache, as they would from a decoder.
type message = engine.Message[Word]

// stream is what a keyed source says of a message.
type stream struct{ key, epoch uint32 }

// isPlain reports whether one counter, told where to skip, can follow the source.
func (w *workload) isPlain() bool {
	return !w.source.Keyed && !w.source.Config.Join && !w.source.HasRanges && len(w.heartbeats) == 0 && !w.hasOutliers
}

// givenUp is a gap that the engine skipped, with the number of messages that had been pushed by then.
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

func pregenerate(source *scenarios.Source) (w workload, err error) {
	w.source, w.firsts = new(*source), map[stream]uint64{}
	w.source.Config.Capacity = cmp.Or(source.Config.Capacity, engine.DefaultCapacity) // as in a replay
	for m := range source.Messages {
		if n := len(w.input); n+len(w.heartbeats) == maxMessages {
			return w, errors.New("more than 100 million messages do not fit a comparison; use --messages")
		} else if n == cap(w.input) { // append alone would copy far more often
			more := min(3*n, maxMessages-n)
			w.input, w.times = slices.Grow(w.input, more), slices.Grow(w.times, more)
		}
		if m.IsHeartbeat {
			w.heartbeats = append(w.heartbeats, heartbeat{len(w.input), m})
			continue
		}
		if source.HasRanges {
			count := max(m.Count, 1)
			m.Payload = indexedPayload(len(w.input), m)
			w.counts, w.hasRanges = append(w.counts, count), w.hasRanges || count > 1
		}
		w.input, w.times = append(w.input, message{Pos: m.Pos, Value: Word{m.Payload}}), append(w.times, m.Arrival)
		if source.Keyed {
			w.streams = append(w.streams, stream{m.Key, m.Epoch})
			w.firsts[stream{m.Key, m.Epoch}] = m.First
		}
	}
	if len(w.input) == 0 {
		return w, errors.New("no message arrives, so there is nothing to measure")
	}
	return w, nil
}

// newWorkload checks that all buffers give identical events. If batched, it finds the expected
// output from the single pushes that the rules define a batch to be equal to.
func newWorkload[V Value](source *scenarios.Source, buffers []Buffer[V], batched bool) (*workload, error) {
	if len(buffers) == 0 {
		return nil, errors.New("no buffers to measure")
	}
	if source.Config.SnapshotEvery > 0 || len(source.Changes) > 0 {
		return nil, fmt.Errorf("%s: snapshots and changes of the max wait are for a replay, and cannot be timed", source.Name)
	}
	generated, err := pregenerate(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.Name, err)
	}
	if batched && source.Config.MaxWait > 0 {
		generated.source.Config.MaxWait = time.Duration(engine.Time(source.Config.MaxWait).Add(generated.longestBatch()))
	}
	inMemory := *generated.source
	inMemory.Messages = generated.messages(batched)

	replays := make([]struct {
		workload
		events uint64
		err    error
	}, len(buffers))
	seed := maphash.MakeSeed()
	var group sync.WaitGroup
	for i := range replays {
		r := &replays[i]
		group.Go(func() {
			defer func() {
				if p := recover(); p != nil {
					r.err = fmt.Errorf("%w: %v", scenarios.ErrCheckFailed, p)
				}
			}()
			r.workload = generated
			r.events, r.err = replayInto(&r.workload, &inMemory, buffers[i].New, seed, i == 0)
		})
	}
	group.Wait()
	for i, r := range replays {
		if r.err != nil {
			return nil, fmt.Errorf("%s on buffer %s: %w", source.Name, buffers[i].Name, r.err)
		}
		if r.events != replays[0].events {
			return nil, fmt.Errorf("%s: %w: buffers %s and %s gave different events", source.Name, scenarios.ErrCheckFailed, buffers[0].Name, buffers[i].Name)
		}
	}
	w := &replays[0].workload
	if w.isPlain() && w.result.Restarts+w.result.DroppedStray > 0 { // only a replay shows that, and the peers then need ranks
		w.hasOutliers = true
		w.sends, w.gaps = checksum{}, nil
		_, err = replayInto(w, &inMemory, buffers[0].New, seed, true)
	}
	if err == nil && batched && w.result.Restarts+w.result.DroppedStray > 0 {
		err = expectAsBatchesOn(w, buffers[0])
	}
	return w, err
}

// expectAsBatchesOn takes the expected output from one buffer. Outliers are judged with the whole batch in view,
// so single pushes do not define it.
func expectAsBatchesOn[V Value](w *workload, buffer Buffer[V]) error {
	r := &batchRunner[V]{engineRunner: &engineRunner[V]{workload: w, newBuffer: buffer.New}}
	if err := r.start(); err != nil {
		return err
	}
	r.feed(0, len(w.input))
	drain(r.engine)
	w.sends = r.sent
	return nil
}

// longestBatch is the most time from one batch to the next.
func (w *workload) longestBatch() (longest time.Duration) {
	last := w.times[0]
	for times := range slices.Chunk(w.times, batchSize) {
		longest, last = max(longest, times[len(times)-1].Sub(last)), times[len(times)-1]
	}
	return longest
}

// replayInto returns a hash of all events, and may record the expected output.
func replayInto[V Value](w *workload, source *scenarios.Source, newBuffer func() engine.Buffer[V], seed maphash.Seed, record bool) (events uint64, err error) {
	var pushed, held, peak int
	sentOfKey := make([]uint64, max(len(source.Keys), 1))
	w.dropped, w.ranks = map[uint64]bool{}, map[uint64]uint64{}
	w.result, err = scenarios.Replay(source, newBuffer, func(e scenarios.Event) error {
		events = maphash.Comparable(seed, [...]uint64{events, uint64(e.At), e.Pos, e.Count, e.Payload, uint64(e.Waited), uint64(e.Key), uint64(e.Reason)})
		if !record {
			return nil
		}
		switch e.Kind {
		case scenarios.Push:
			pushed++
			held++
			if held > peak {
				peak, w.peakAt = held, pushed
			}
		case scenarios.Send:
			held--
			w.sends.add(e.Pos, e.Payload)
			if !w.isPlain() {
				w.ranks[e.Payload] = sentOfKey[e.Key]
				sentOfKey[e.Key]++
			}
		case scenarios.Drop:
			held--
			if source.Config.Strict {
				w.dropped[e.Payload] = true
			}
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

func (w *workload) messages(batched bool) iter.Seq[scenarios.Message] {
	size := 1
	if batched {
		size = batchSize
	}
	return func(yield func(scenarios.Message) bool) {
		var sorted []message
		end, heartbeats := 0, w.heartbeats
		yieldHeartbeats := func() bool {
			for ; len(heartbeats) > 0 && heartbeats[0].pushed == end; heartbeats = heartbeats[1:] {
				if !yield(heartbeats[0].Message) {
					return false
				}
			}
			return true
		}
		if !yieldHeartbeats() {
			return
		}
		for batch := range slices.Chunk(w.input, size) {
			end += len(batch)
			if batched {
				sorted = append(sorted[:0], batch...)
				slices.SortStableFunc(sorted, func(a, b message) int { return cmp.Compare(a.Pos, b.Pos) })
				batch = sorted
			}
			for _, m := range batch {
				msg := scenarios.Message{Pos: m.Pos, Arrival: w.times[end-1], Payload: m.Value[0]}
				if w.source.Keyed { // and so not batched
					of := w.streams[end-1]
					msg.Key, msg.Epoch = of.key, of.epoch
					msg.First = w.firsts[of]
				}
				if w.source.HasRanges { // nor is this
					msg.Count = w.counts[end-1]
				}
				if !yield(msg) {
					return
				}
			}
			if !yieldHeartbeats() {
				return
			}
		}
	}
}
