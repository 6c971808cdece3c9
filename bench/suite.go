package bench

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/reseq/reseq/internal/measure"
	"github.com/reseq/reseq/scenarios"
)

// Push benchmarks [engine.Engine.Push] on each buffer, and beside them a map
// and counter and container/heap. With no source it takes the built-in ones.
// The engine calls the ring directly, so ring-by-interface shows it called as any other buffer is.
//
// Each result is named source=NAME/buffer=NAME. It has its output verified,
// and reports time and allocations a message, wait percentiles and drops.
func Push[V Value](b *testing.B, buffers []Buffer[V], sources ...*scenarios.Source) {
	runSuite(b, buffers, false, sources)
}

// PushBatch is like [Push], in batches of 32. The peers have no such call.
// MaxWait is longer by the time that a batch takes to fill, so that it causes no drop of its own.
func PushBatch[V Value](b *testing.B, buffers []Buffer[V], sources ...*scenarios.Source) {
	runSuite(b, buffers, true, sources)
}

func runSuite[V Value](b *testing.B, buffers []Buffer[V], batched bool, sources []*scenarios.Source, morePeers ...measure.Contender) {
	if len(sources) == 0 {
		sources = openAll(b, scenarios.Names(), scenarios.Options{})
	}
	for _, source := range sources {
		b.Run("source="+measure.Label(source), func(b *testing.B) {
			if batched && source.Keyed {
				b.Skip("BenchmarkKeyed has the batches of keys")
			}
			if batched {
				skipRangesAndHeartbeats(b, source)
			}
			buffers := append(slices.Clip(buffers), measure.RingByInterface[V]())
			forPeers := lazyWorkload(source, buffers, false)
			forEngines := forPeers
			if batched {
				forEngines = lazyWorkload(source, buffers, true)
			}
			for _, c := range append([]measure.Contender{measure.MapContender[V](), measure.HeapContender[V]()}, morePeers...) {
				runContender(b, c, forPeers)
			}
			for _, c := range measure.EngineContenders(buffers, batched) {
				runContender(b, c, forEngines)
			}
		})
	}
}

// lazyWorkload lets a source whose benchmarks are not selected cost nothing.
func lazyWorkload[V Value](source *scenarios.Source, buffers []Buffer[V], batched bool) func() (*measure.Workload, error) {
	return sync.OnceValues(func() (*measure.Workload, error) { return measure.NewWorkload(source, buffers, batched) })
}

// skipRangesAndHeartbeats is for a benchmark that only pushes messages, of one position each.
func skipRangesAndHeartbeats(b *testing.B, source *scenarios.Source) {
	const why = "ranges and heartbeats are not measured here"
	if source.HasRanges {
		b.Skip(why)
	}
	for m := range source.Messages {
		if m.IsHeartbeat {
			b.Skip(why)
		}
	}
}

func openAll(tb testing.TB, names []string, options scenarios.Options) (sources []*scenarios.Source) {
	for _, name := range names {
		source, err := scenarios.Open(name, options)
		if err != nil {
			tb.Fatal(err)
		}
		sources = append(sources, source)
	}
	return sources
}

// outsideRunner is another program. It times its own passes, so that it does not pay for the pipe.
type outsideRunner interface {
	launch(*testing.B)
	timeOfLast(passes int) time.Duration
}

func runContender(b *testing.B, c measure.Contender, load func() (*measure.Workload, error)) {
	b.Run("buffer="+c.Name, func(b *testing.B) {
		w, err := load()
		if err != nil {
			b.Fatal(err)
		}
		r := c.NewRunner(w)
		if r == nil {
			b.Skip("cannot reorder this source")
		}
		if outside, ok := r.(outsideRunner); ok {
			outside.launch(b)
		}
		loopOver(b, len(w.Input), func() error { return w.Repeat(1, c.Name, r) })
		for unit, wait := range map[string]time.Duration{"p50": w.Result.Wait.P50, "p99": w.Result.Wait.P99, "p99.9": w.Result.Wait.P999} {
			b.ReportMetric(float64(wait)/float64(time.Millisecond), unit+"-wait-ms")
		}
		b.ReportMetric(float64(w.Result.Dropped), "drops")
		if outside, ok := r.(outsideRunner); ok {
			b.ReportMetric(float64(outside.timeOfLast(b.N))/float64(b.N*len(w.Input)), "ns/msg")
		}
	})
}

// loopOver times passes of the given number of messages, after one pass to warm up.
func loopOver(b *testing.B, messages int, pass func() error) {
	err := pass()
	runtime.GC()
	before := measure.Mallocs()
	for err == nil && b.Loop() {
		err = pass()
	}
	if err != nil {
		b.Fatal(err)
	}
	total := float64(b.N) * float64(messages)
	b.ReportMetric(0, "ns/op") // an op is a whole pass, which says little
	b.ReportMetric(float64(b.Elapsed())/total, "ns/msg")
	b.ReportMetric(float64(measure.Mallocs()-before)/total, "allocs/msg")
}
