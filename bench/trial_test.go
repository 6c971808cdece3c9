package bench

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
)

func TestEveryContenderSendsWhatTheReplayDoes(t *testing.T) {
	type value = [4]uint64
	ranPion := 0
	for _, options := range []scenarios.Options{{}, {Capacity: new(3)}, {Capacity: new(30), Strict: new(true)}} {
		options.Messages = new(int64(5000))
		for _, source := range openAll(t, scenarios.Names(), options) {
			for _, batched := range []bool{false, true} {
				w, err := newWorkload(source, Buffers[value](), batched)
				if err != nil {
					t.Fatal(err)
				}
				contenders := append(engineContenders(Buffers[value](), batched), engineContenders(Buffers[Word](), batched)...)
				if !batched {
					contenders = append(contenders, mapContender[value](), heapContender[value](), pionContender[value]())
				}
				for _, c := range contenders {
					r := c.newRunner(w)
					if r == nil {
						continue
					}
					if err := w.passes(2, c.name, r); err != nil {
						t.Errorf("batched %t: %v", batched, err)
					}
					if c.name == "pion" {
						ranPion++
					}
				}
			}
		}
	}
	if ranPion < 5 {
		t.Errorf("pion ran on only %d sources", ranPion)
	}
}

// forgetsArrival gives the right order, but wrong waits.
type forgetsArrival struct{ engine.Buffer[Word] }

func (b forgetsArrival) Insert(floor, pos uint64, entry engine.Entry[Word]) bool {
	return b.Buffer.Insert(floor, pos, engine.Entry[Word]{Value: entry.Value})
}

// spoilsLater is right when it is checked, and wrong when it is timed.
type spoilsLater struct {
	engine.Buffer[Word]
	spoil bool
}

func (b spoilsLater) Insert(floor, pos uint64, entry engine.Entry[Word]) bool {
	if b.spoil {
		entry.Value[0]++
	}
	return b.Buffer.Insert(floor, pos, entry)
}

func shortSource(t *testing.T, name string) *scenarios.Source {
	return openAll(t, []string{name}, scenarios.Options{Messages: new(int64(3000))})[0]
}

func TestDifferentEventsFailTheTrial(t *testing.T) {
	buffers := Buffers[Word]()
	buffers = append(buffers, Buffer[Word]{"mine", func() engine.Buffer[Word] { return forgetsArrival{buffers[0].New()} }})
	_, err := NewTrial(shortSource(t, "depth-5"), buffers, 0)
	if !errors.Is(err, scenarios.ErrCheckFailed) || !strings.Contains(err.Error(), "ring and mine gave different events") {
		t.Errorf("got %v", err)
	}
}

func TestWrongOutputFailsTheMeasurement(t *testing.T) {
	made := 0
	mine := Buffer[Word]{"mine", func() engine.Buffer[Word] { made++; return spoilsLater{Buffers[Word]()[0].New(), made > 1} }}
	trial, err := NewTrial(shortSource(t, "depth-5"), []Buffer[Word]{mine}, 0)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := trial.Measure(1, func() {}); !errors.Is(err, scenarios.ErrCheckFailed) {
		t.Errorf("got %v", err)
	}
}

func TestMeasureRepeatsAShortSourceAndWeighsThePeak(t *testing.T) {
	trial, err := NewTrial(shortSource(t, "reversed"), Buffers[[128]uint64](), 7000)
	if err != nil {
		t.Fatal(err)
	}
	measured, err := trial.Measure(2, func() {})
	if err != nil || trial.Passes != 3 {
		t.Fatalf("%d passes, %v", trial.Passes, err)
	}
	var names []string
	for _, m := range measured {
		names = append(names, m.Name)
		// 999 values of 1 KiB are held at the peak.
		if len(m.NsPerMessage) != 2 || m.BytesHeld < 900<<10 || m.BytesHeld > 4<<20 || m.PushP99 > m.PushP999 || m.PushP999 > m.PushMax {
			t.Errorf("got %+v", m)
		}
	}
	if !slices.Equal(names, []string{Yardstick, "ring", "btree", "slice"}) {
		t.Errorf("got %v", names)
	}
}
