// Package bench measures engine buffers against each other, and against what a
// program would use instead. To run a buffer of your own beside the built-in ones:
//
//	func BenchmarkPush(b *testing.B) {
//		mine := bench.Buffer[bench.Word]{Name: "mine", New: func() engine.Buffer[bench.Word] { return mybuf.New[bench.Word]() }}
//		bench.Push(b, append(bench.Buffers[bench.Word](), mine))
//	}
//
// Outside go test, a [Trial] measures buffers and a [ConcurrentTrial] ways of
// pushing from several goroutines, as reseq compare does.
package bench

import (
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/btreebuf"
	"github.com/reseq/reseq/engine/slicebuf"
	"github.com/reseq/reseq/ringbuf"
	"github.com/reseq/reseq/scenarios"
)

// Value is a payload of 8 bytes to 1 KiB: an array of 1, 2, 4, … 128 uint64.
type Value = scenarios.Value

// Word is the smallest [Value].
type Word = [1]uint64

// Buffer is a buffer to measure.
type Buffer[V any] struct {
	Name string
	New  func() engine.Buffer[V]
}

// Buffers returns the built-in buffers: ring, btree and slice.
func Buffers[V any]() []Buffer[V] {
	return []Buffer[V]{
		{"ring", func() engine.Buffer[V] { return ringbuf.New[V]() }},
		{"btree", func() engine.Buffer[V] { return btreebuf.New[V]() }},
		{"slice", func() engine.Buffer[V] { return slicebuf.New[V]() }},
	}
}

// ringByInterface hides the ring's type from the engine.
func ringByInterface[V any]() Buffer[V] {
	type hidden struct{ *ringbuf.Ring[V] }
	return Buffer[V]{"ring-by-interface", func() engine.Buffer[V] { return hidden{ringbuf.New[V]()} }}
}
