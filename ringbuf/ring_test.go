package ringbuf

import (
	"math"
	"testing"
	"time"
)

// The contract is checked in engine/buffertest. These tests are about memory and shape.

func drain(r *Ring[int], from uint64) (next uint64) {
	for more := true; more; {
		var run []Entry[int]
		run, more = r.TakeRun(from)
		from += uint64(len(run))
	}
	return from
}

func stalledRing(held uint64) *Ring[int] {
	r := New[int]()
	for pos := range held {
		r.Insert(0, pos+1, Entry[int]{})
	}
	return r
}

func TestDenseLoadGrowsTheRing(t *testing.T) {
	if r := stalledRing(100_000); r.size() != 1<<17 || r.far.len != 0 {
		t.Errorf("%d slots, %d beyond them", r.size(), r.far.len)
	}
}

func TestSparseLoadLeavesTheRingSmallAndTheTreeShallow(t *testing.T) {
	r := New[int]()
	for i := range uint64(100_000) {
		r.Insert(0, 1000*(i+1), Entry[int]{})
	}
	var height func(*node[int]) int
	height = func(n *node[int]) int {
		if n == nil {
			return 0
		}
		return 1 + max(height(n.left), height(n.right))
	}
	// The expected height is about 42, and the odds of twice that are negligible.
	if r.size() != blockSlots || height(r.far.root) > 90 {
		t.Errorf("%d slots, a tree of height %d", r.size(), height(r.far.root))
	}
}

func TestMemoryIsGivenBackAfterABurst(t *testing.T) {
	for name, calm := range map[string]func(r *Ring[int], next uint64){
		"idle": func(r *Ring[int], _ uint64) { r.Reset(); r.Reset() },
		"shallow disorder": func(r *Ring[int], next uint64) {
			for range 300_000 {
				r.Insert(next, next+1, Entry[int]{})
				next = drain(r, next+1)
			}
		},
		"wide gaps": func(r *Ring[int], next uint64) {
			for range 200 {
				r.Insert(next, next+100_000, Entry[int]{})
				lowest, _ := r.Lowest()
				next = drain(r, lowest)
			}
		},
	} {
		r := stalledRing(100_000)
		calm(r, drain(r, 1))
		if r.size() > keptSlots {
			t.Errorf("%s: %d slots are left", name, r.size())
		}
	}
}

func TestSpareNodesAreGivenBack(t *testing.T) {
	r := New[int]()
	for i := range uint64(10_000) {
		r.Insert(0, (i+1)<<20, Entry[int]{})
	}
	for lowest, ok := r.Lowest(); ok; lowest, ok = r.Lowest() {
		drain(r, lowest)
	}
	r.Reset()
	r.Reset()
	if r.far.spare != nil {
		t.Errorf("%d spare nodes are left", r.far.spares)
	}
}

func TestShrinkingKeepsWhatNoLongerFits(t *testing.T) {
	r := stalledRing(100_000)
	next := drain(r, 1)
	r.Insert(next, next+5, Entry[int]{Value: 1})
	r.Insert(next, next+90_000, Entry[int]{Value: 2})
	r.review()
	r.review()
	if r.size() > keptSlots || r.Insert(next, next+90_000, Entry[int]{}) {
		t.Fatalf("%d slots, or a duplicate was taken", r.size())
	}
	for want, pos := range []uint64{next + 5, next + 90_000} {
		if lowest, _ := r.Lowest(); lowest != pos {
			t.Fatalf("lowest is %d, want %d", lowest, pos)
		}
		if run, _ := r.TakeRun(pos); len(run) != 1 || run[0].Value != want+1 {
			t.Errorf("at %d: %v", pos, run)
		}
	}
}

func TestLowestScansOnlyTheGap(t *testing.T) {
	const n = 1 << 14
	r := New[int]()
	for i := range uint64(n / 4) { // sparse, so these go into the tree
		r.Insert(0, 32*(i+1), Entry[int]{})
	}
	for i := range uint64(2 * n) { // dense, so the ring grows past them
		r.Insert(0, 9*n+i, Entry[int]{})
	}
	scanned := 0
	for more := r.count > 0; more; more = r.count > 0 {
		before := r.usage.untilReview
		lowest, _ := r.Lowest()
		scanned += before - r.usage.untilReview
		drain(r, lowest)
	}
	if scanned == 0 || scanned > n {
		t.Errorf("scanned %d blocks", scanned)
	}
}

func TestTimeSaturates(t *testing.T) {
	const earliest, latest Time = math.MinInt64, math.MaxInt64
	for i, tc := range [][2]int64{
		{int64(Time(5).Add(-7)), -2},
		{int64((latest - 1).Add(time.Hour)), math.MaxInt64},
		{int64((earliest + 1).Add(-time.Hour)), math.MinInt64},
		{int64(Time(5).Sub(7)), -2},
		{int64(latest.Sub(-1)), math.MaxInt64},
		{int64(earliest.Sub(1)), math.MinInt64},
	} {
		if tc[0] != tc[1] {
			t.Errorf("case %d: got %d, want %d", i, tc[0], tc[1])
		}
	}
}
