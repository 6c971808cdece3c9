package eventtime

import (
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/reseq/reseq/engine"
)

// Inserts lie anywhere from the last time taken on, at every scale, so that many land in the bucket that is being emptied.
func TestQueueAgreesWithASortedSlice(t *testing.T) {
	for seed := range uint64(120) {
		random, q := rand.New(rand.NewPCG(seed, 5)), newQueue[int]()
		var want []entry[int]
		floor, held, bits := engine.Time(-random.Int64N(1<<50)), 1+random.IntN(600), 1+random.IntN(48)
		for value := range 3000 {
			at := floor + engine.Time(random.Int64N(1<<(bits-random.IntN(bits)*random.IntN(2))))
			q.insert(at).Value = value
			want = slices.Insert(want, sort.Search(len(want), func(i int) bool { return want[i].At > at }), entry[int]{At: at, Value: value})
			if value%500 == 499 && !slices.Equal(q.all(), want) {
				t.Fatalf("seed %d: all differs after %d", seed, value)
			}
			for ; len(want) > held || len(want) > 0 && random.IntN(3) == 0; want = want[1:] {
				if got := *q.take(); got != want[0] {
					t.Fatalf("seed %d: got %v, want %v", seed, got, want[0])
				}
				floor = want[0].At
			}
		}
	}
}

func TestOnlyDeepDisorderGoesToTheHeap(t *testing.T) {
	q := newQueue[int]()
	for at := range engine.Time(10_000) {
		q.insert(-at)
	}
	if inRing := q.len() - q.radix.len; inRing > 100 {
		t.Errorf("%d of a reversed input went into the ring, where each moved all the others", inRing)
	}
	before := q.radix.len
	for at := range engine.Time(10_000) {
		q.insert(100 + at ^ 7)
	}
	if q.radix.len != before {
		t.Errorf("%d of a shallow disorder went to the heap", q.radix.len-before)
	}
}

func TestWaitListLooksAtNoEntryAgain(t *testing.T) {
	q, l := newQueue[int](), waitList[int]{}
	for at := range engine.Time(100) {
		q.insert(at).Arrived = at
	}
	l.oldest(&q)
	*q.slot(50) = entry[int]{At: 999, Arrived: -1} // which a second look would take for the oldest
	if got := l.oldest(&q); got != 0 {
		t.Errorf("got %d", got)
	}
}
