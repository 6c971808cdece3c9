package buffertest_test

import (
	"iter"
	"strings"
	"testing"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/btreebuf"
	"github.com/reseq/reseq/engine/buffertest"
	"github.com/reseq/reseq/engine/slicebuf"
	"github.com/reseq/reseq/ringbuf"
)

type (
	value  = *buffertest.Value
	buffer = engine.Buffer[value]
	entry  = engine.Entry[value]
)

func TestShippedBuffersConform(t *testing.T) {
	for name, newBuffer := range map[string]func() buffer{
		"ring":  func() buffer { return ringbuf.New[value]() },
		"btree": func() buffer { return btreebuf.New[value]() },
		"slice": func() buffer { return slicebuf.New[value]() },
	} {
		t.Run(name, func(t *testing.T) {
			if err := buffertest.Check(newBuffer); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	for want, plant := range map[string]func(buffer) buffer{
		"is not the one held":   func(b buffer) buffer { return lastCopyWins{b} },
		"without setting more":  func(b buffer) buffer { return hidesMore{b} },
		"stopped before":        func(b buffer) buffer { return shortRuns{b} },
		"still refers":          func(b buffer) buffer { return &leaks{buffer: b} },
		"Lowest returned":       func(b buffer) buffer { return narrowLowest{b} },
		"All yielded":           func(b buffer) buffer { return omitsLowest{b} },
		"All went on":           func(b buffer) buffer { return neverStops{b} },
		"InsertBatch returned ": func(b buffer) buffer { return refusesNothing{b} },
	} {
		err := buffertest.Check(func() buffer { return plant(ringbuf.New[value]()) })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

type lastCopyWins struct{ buffer }

func (b lastCopyWins) Insert(floor, pos uint64, e entry) bool {
	_, held := b.Remove(pos)
	return b.buffer.Insert(floor, pos, e) && !held
}

type hidesMore struct{ buffer }

func (b hidesMore) TakeRun(pos uint64) ([]entry, bool) {
	run, _ := b.buffer.TakeRun(pos)
	return run, false
}

type shortRuns struct{ buffer }

func (b shortRuns) TakeRun(pos uint64) (run []entry, more bool) {
	for e, ok := b.Remove(pos); ok; e, ok = b.Remove(pos) {
		if run, pos = append(run, e), pos+1; len(run) == 4096 {
			break
		}
	}
	return run, false
}

type leaks struct {
	buffer
	removed entry
}

func (b *leaks) Remove(pos uint64) (entry, bool) {
	e, ok := b.buffer.Remove(pos)
	if ok {
		b.removed = e
	}
	return e, ok
}

type narrowLowest struct{ buffer }

func (b narrowLowest) Lowest() (uint64, bool) {
	pos, ok := b.buffer.Lowest()
	return pos & (1<<32 - 1), ok
}

type omitsLowest struct{ buffer }

func (b omitsLowest) All() iter.Seq2[uint64, entry] {
	lowest, _ := b.Lowest()
	return func(yield func(uint64, entry) bool) {
		for pos, e := range b.buffer.All() {
			if pos != lowest && !yield(pos, e) {
				return
			}
		}
	}
}

type neverStops struct{ buffer }

func (b neverStops) All() iter.Seq2[uint64, entry] {
	return func(yield func(uint64, entry) bool) {
		for pos, e := range b.buffer.All() {
			yield(pos, e)
		}
	}
}

type refusesNothing struct{ buffer }

func (b refusesNothing) InsertBatch(floor uint64, at engine.Time, batch []engine.Message[value], refused []int) ([]int, uint64) {
	_, highest := b.buffer.(engine.BatchBuffer[value]).InsertBatch(floor, at, batch, nil)
	return refused, highest
}
