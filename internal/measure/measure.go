// Package measure times ways of reordering a source, and verifies their output. It is shared by
// package bench, which runs them under go test, and by the reseq command.
//
// A [Workload] is a source in memory, with the output that a replay gave. A [Runner] feeds it to one contender.
// A [Trial] times some runners in interleaved rounds, and a [ConcurrentTrial] ways of pushing from several goroutines.
package measure

import (
	"strings"
	"unicode"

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

// Label returns a source's name as it stands in a benchmark's name.
func Label(source *scenarios.Source) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '=' || r == '/' {
			return '_'
		}
		return r
	}, strings.TrimLeft(source.Name, "./"))
}

// RingByInterface hides the ring's type from the engine.
func RingByInterface[V any]() Buffer[V] {
	type hidden struct{ *ringbuf.Ring[V] }
	return Buffer[V]{"ring-by-interface", func() engine.Buffer[V] { return hidden{ringbuf.New[V]()} }}
}
