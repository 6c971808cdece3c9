package bench

import (
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
)

// BenchmarkOffer is BenchmarkPush with a loop in the place of the handler. The rivals have their consumer inlined too,
// except for the map on a source with Join or outliers.
func BenchmarkOffer(b *testing.B) { offerAtValueSize(b)(b, false) }

// BenchmarkOfferBatch is the same in batches.
func BenchmarkOfferBatch(b *testing.B) { offerAtValueSize(b)(b, true) }

func offerAtValueSize(b *testing.B) func(*testing.B, bool) {
	switch *valueSize {
	case 8:
		return benchmarkOffer[Word]
	case 256:
		return benchmarkOffer[[32]uint64]
	}
	b.Skip("it takes values of 8 or 256 bytes")
	return nil
}

func benchmarkOffer[V Value](b *testing.B, batched bool) {
	for _, source := range chosenSources(b, headlineSources...) {
		b.Run("source="+Label(source), func(b *testing.B) {
			if source.Keyed || source.HasRanges {
				b.Skip("keys, ranges and heartbeats are not measured here")
			}
			forPeers := lazyWorkload(source, Buffers[V](), false)
			forEngines := forPeers
			if batched {
				forEngines = lazyWorkload(source, Buffers[V](), true)
			}
			runContender(b, inlinedMapContender[V](), forPeers)
			if *dpdkDriver != "" {
				runContender(b, dpdkContender(batched, true), forPeers)
			}
			for _, buffer := range Buffers[V]() {
				runContender(b, contender{buffer.Name, func(w *workload) runner {
					r := &offerRunner[V]{workload: w, newBuffer: buffer.New}
					if batched {
						return &offerBatchRunner[V]{offerRunner: r}
					}
					return r
				}}, forEngines)
			}
		})
	}
}

// with is add for a checksum that stays in registers, as DPDK's does.
func (c checksum) with(pos, payload uint64) checksum {
	sum := c.sum + (pos ^ payload)
	return checksum{sum, c.sumOfSums + sum}
}

type offerRunner[V Value] struct {
	workload  *workload
	newBuffer func() engine.Buffer[V]
	engine    *engine.Engine[V]
	sent      checksum
}

func (r *offerRunner[V]) start() (err error) {
	r.sent = checksum{}
	r.engine, err = engine.NewWithBuffer(r.workload.source.Config.Config, unlogged(engine.Handler[V]{Size: scenarios.Size[V]}), r.newBuffer())
	return err
}

func (r *offerRunner[V]) feed(from, to int) {
	e, input, times := r.engine, r.workload.input[from:to], r.workload.times[from:to]
	if ofWords, ok := any(e).(*engine.Engine[Word]); ok {
		r.sent = offerWords(ofWords, input, times, r.sent)
		return
	}
	var value V
	sent := r.sent
	for i, m := range input {
		value[0] = m.Value[0]
		for s := range e.Offer(times[i], m.Pos, value) {
			sent = sent.with(s.Pos, s.Value[0])
		}
	}
	r.sent = sent
}

// offerWords is to Offer what pushWords is to Push.
func offerWords(e *engine.Engine[Word], input []message, times []engine.Time, sent checksum) checksum {
	times = times[:len(input)]
	for i, m := range input {
		for s := range e.Offer(times[i], m.Pos, m.Value) {
			sent = sent.with(s.Pos, s.Value[0])
		}
	}
	return sent
}

func (r *offerRunner[V]) finish() bool {
	drain(r.engine)
	for s := range r.engine.Ready() {
		r.sent.add(s.Pos, s.Value[0])
	}
	return r.sent == r.workload.sends
}

type offerBatchRunner[V Value] struct {
	*offerRunner[V]
	widened [batchSize]engine.Message[V]
}

func (r *offerBatchRunner[V]) feed(from, to int) {
	e, sent := r.engine, r.sent
	ready, isReady := any(r.workload.input).([]engine.Message[V])
	for ; from < to; from += batchSize {
		end := min(from+batchSize, to)
		var batch []engine.Message[V]
		if isReady {
			batch = ready[from:end]
		} else {
			batch = widen(r.widened[:], r.workload.input[from:end])
		}
		for s := range e.OfferBatch(r.workload.times[end-1], batch) {
			sent = sent.with(s.Pos, s.Value[0])
		}
	}
	r.sent = sent
}

// inlinedMapPeer is mapPeer as a program writes it that consumes its messages in the same loop.
type inlinedMapPeer[V Value] struct {
	mapPeer[V]
	sent *checksum
}

func inlinedMapContender[V Value]() contender {
	return contender{Yardstick, func(w *workload) runner {
		made := mapContender[V]().newRunner(w)
		if r, isPlain := made.(*peerRunner); isPlain {
			r.peer = &inlinedMapPeer[V]{*r.peer.(*mapPeer[V]), &r.sent}
		}
		return made
	}}
}

func (p *inlinedMapPeer[V]) push(input []message) {
	var value V
	next, sent := p.next, *p.sent
	for _, m := range input {
		value[0] = m.Value[0]
		switch {
		case m.Pos == next:
			sent = sent.with(next, value[0])
			for next++; len(p.held) > 0; next++ {
				held, ok := p.held[next]
				if !ok {
					break
				}
				delete(p.held, next)
				sent = sent.with(next, held[0])
			}
		case m.Pos < next || m.Pos == strayPos || p.keepFirst && p.holds(m.Pos):
		default:
			p.held[m.Pos] = value
		}
	}
	p.next, *p.sent = next, sent
}

// BenchmarkKeyedOffer sets a loop beside the handler of BenchmarkKeyed.
func BenchmarkKeyedOffer(b *testing.B) {
	runKeyed(b,
		[]keyedContender[int]{{"keyed", keyedPushes[int](0)}, {"keyed-offer", keyedOffers[int]}},
		[]keyedContender[string]{{"keyed", keyedPushes[string](0)}, {"keyed-offer", keyedOffers[string]}})
}

func keyedOffers[K comparable](b *testing.B, keys []K, sent *checksum) keyedPass {
	k := mustKeyed[K](b, engine.KeyedConfig{Config: engine.Config{MaxWait: keyedMaxWait(len(keys))}}, nil)
	return func(input []keyedArrival, base uint64) {
		now := engine.Time(base) * engine.Time(len(keys)) * engine.Time(time.Microsecond)
		for i, m := range input {
			now += engine.Time(time.Microsecond)
			for _, s := range k.Offer(now, keys[m.key], base+uint64(m.pos), uint64(i)) {
				sent.add(s.Pos%keyedPeriod, s.Value)
			}
		}
	}
}
