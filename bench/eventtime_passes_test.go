package bench

import (
	"math"
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/eventtime"
	"github.com/reseq/reseq/internal/measure"
)

// The passes repeat each other, as an interface or a type parameter would cost each message an indirect call.

// timedSink is every contender's consumer.
type timedSink struct {
	measure.Checksum
	base, last engine.Time
}

func (s *timedSink) take(at engine.Time, value uint64) {
	s.last = at
	s.Add(uint64(at-s.base), value)
}

// A timedContender returns a pass, which pushes the input with the sink's base added to each time, and flushes.
type timedContender struct {
	calls, name string
	start       func(testing.TB, timedInput, *timedSink) (pass func())
}

var timedContenders = []timedContender{
	{"push", "heap", plainHeapPushes}, {"push", "branchless-heap", branchlessHeapPushes}, {"push", "sorter", sorterPushes},
	{"offer", "heap", plainHeapOffers}, {"offer", "branchless-heap", branchlessHeapOffers}, {"offer", "sorter", sorterOffers},
	{"batch", "heap", plainHeapBatches}, {"batch", "branchless-heap", branchlessHeapBatches}, {"batch", "sorter", sorterBatches},
}

type timedBatch [32]eventtime.Message[uint64]

// fill returns the messages from an index on, as many as fit.
func (b *timedBatch) fill(in timedInput, from int, base engine.Time) []eventtime.Message[uint64] {
	times := in.times[from:min(from+len(b), len(in.times))]
	for i, at := range times {
		b[i].At, b[i].Value = base+at, uint64(from+i)
	}
	return b[:len(times)]
}

func plainHeapPushes(_ testing.TB, in timedInput, sink *timedSink) func() {
	h := &measure.PlainHeap[uint64]{Send: func(at engine.Time, value uint64) { sink.take(at, value) }}
	return func() {
		base, highest := sink.base, sink.base
		for i, at := range in.times {
			if at += base; at >= sink.last {
				highest = max(highest, at)
				h.Push(at, uint64(i), highest-engine.Time(in.lateness))
			}
		}
		h.SendUpTo(math.MaxInt64)
	}
}

func plainHeapOffers(_ testing.TB, in timedInput, sink *timedSink) func() {
	h := &measure.PlainHeap[uint64]{Send: sink.take}
	return func() {
		base, highest := sink.base, sink.base
		for i, at := range in.times {
			if at += base; at < sink.last {
				continue
			}
			highest = max(highest, at)
			h.Turn++
			added := measure.TimedItem[uint64]{Rank: uint64(at) ^ measure.SignBit, Turn: h.Turn, Value: uint64(i)}
			h.Items = append(h.Items, added)
			measure.SiftUp(h.Items, len(h.Items)-1, added)
			for at, value := range h.TakeUpTo(highest - engine.Time(in.lateness)) {
				sink.take(at, value)
			}
		}
		h.SendUpTo(math.MaxInt64)
	}
}

func plainHeapBatches(_ testing.TB, in timedInput, sink *timedSink) func() {
	h := &measure.PlainHeap[uint64]{Send: sink.take}
	var batch timedBatch
	return func() {
		highest, lateness := sink.base, engine.Time(in.lateness)
		for from := 0; from < len(in.times); from += len(batch) {
			for _, m := range batch.fill(in, from, sink.base) {
				if m.At <= highest-lateness {
					if h.SendUpTo(highest - lateness); m.At < sink.last {
						continue
					}
				}
				highest = max(highest, m.At)
				h.Turn++
				added := measure.TimedItem[uint64]{Rank: uint64(m.At) ^ measure.SignBit, Turn: h.Turn, Value: m.Value}
				h.Items = append(h.Items, added)
				measure.SiftUp(h.Items, len(h.Items)-1, added)
			}
			for at, value := range h.TakeUpTo(highest - lateness) {
				sink.take(at, value)
			}
		}
		h.SendUpTo(math.MaxInt64)
	}
}

func branchlessHeapPushes(_ testing.TB, in timedInput, sink *timedSink) func() {
	h := &measure.BranchlessHeap[uint64]{Send: func(at engine.Time, value uint64) { sink.take(at, value) }}
	return func() {
		base, highest := sink.base, sink.base
		for i, at := range in.times {
			if at += base; at >= sink.last {
				highest = max(highest, at)
				h.Push(at, uint64(i), highest-engine.Time(in.lateness))
			}
		}
		h.SendUpTo(math.MaxInt64)
	}
}

func branchlessHeapOffers(_ testing.TB, in timedInput, sink *timedSink) func() {
	h := &measure.BranchlessHeap[uint64]{Send: sink.take}
	return func() {
		base, highest := sink.base, sink.base
		for i, at := range in.times {
			if at += base; at < sink.last {
				continue
			}
			highest = max(highest, at)
			h.Turn++
			added := measure.TimedItem[uint64]{Rank: uint64(at) ^ measure.SignBit, Turn: h.Turn, Value: uint64(i)}
			h.Items = append(h.Items, added)
			measure.SiftUp(h.Items, len(h.Items)-1, added)
			for at, value := range h.TakeUpTo(highest - engine.Time(in.lateness)) {
				sink.take(at, value)
			}
		}
		h.SendUpTo(math.MaxInt64)
	}
}

func branchlessHeapBatches(_ testing.TB, in timedInput, sink *timedSink) func() {
	h := &measure.BranchlessHeap[uint64]{Send: sink.take}
	var batch timedBatch
	return func() {
		highest, lateness := sink.base, engine.Time(in.lateness)
		for from := 0; from < len(in.times); from += len(batch) {
			for _, m := range batch.fill(in, from, sink.base) {
				if m.At <= highest-lateness {
					if h.SendUpTo(highest - lateness); m.At < sink.last {
						continue
					}
				}
				highest = max(highest, m.At)
				h.Turn++
				added := measure.TimedItem[uint64]{Rank: uint64(m.At) ^ measure.SignBit, Turn: h.Turn, Value: m.Value}
				h.Items = append(h.Items, added)
				measure.SiftUp(h.Items, len(h.Items)-1, added)
			}
			for at, value := range h.TakeUpTo(highest - lateness) {
				sink.take(at, value)
			}
		}
		h.SendUpTo(math.MaxInt64)
	}
}

// newTimedSorter keeps deadlines, but a pass is over before any is due.
func newTimedSorter(tb testing.TB, in timedInput, send func(eventtime.Sent[uint64])) *eventtime.Sorter[uint64] {
	tb.Helper()
	config := eventtime.Config{Lateness: in.lateness, MaxWait: time.Duration(len(in.times)) * meanStep, Capacity: len(in.times)}
	s, err := eventtime.New(config, eventtime.Handler[uint64]{Send: send, Drop: func(eventtime.Dropped[uint64]) {}})
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func sorterPushes(tb testing.TB, in timedInput, sink *timedSink) func() {
	s := newTimedSorter(tb, in, func(s eventtime.Sent[uint64]) { sink.take(s.At, s.Value) })
	var clock engine.Time
	return func() {
		base, now := sink.base, clock
		for i, at := range in.times {
			now += engine.Time(meanStep)
			s.Push(now, base+at, uint64(i))
		}
		s.Flush(now)
		clock = now
	}
}

func sorterOffers(tb testing.TB, in timedInput, sink *timedSink) func() {
	s := newTimedSorter(tb, in, nil)
	var clock engine.Time
	return func() {
		base, now := sink.base, clock
		for i, at := range in.times {
			now += engine.Time(meanStep)
			for sent := range s.Offer(now, base+at, uint64(i)) {
				sink.take(sent.At, sent.Value)
			}
		}
		flushInto(sink, s, now)
		clock = now
	}
}

func sorterBatches(tb testing.TB, in timedInput, sink *timedSink) func() {
	s := newTimedSorter(tb, in, nil)
	var now engine.Time
	var batch timedBatch
	return func() {
		for from := 0; from < len(in.times); from += len(batch) {
			now += engine.Time(len(batch)) * engine.Time(meanStep)
			for sent := range s.OfferBatch(now, batch.fill(in, from, sink.base)) {
				sink.take(sent.At, sent.Value)
			}
		}
		flushInto(sink, s, now)
	}
}

func flushInto(sink *timedSink, s *eventtime.Sorter[uint64], now engine.Time) {
	s.Flush(now)
	for sent := range s.Ready() {
		sink.take(sent.At, sent.Value)
	}
}
