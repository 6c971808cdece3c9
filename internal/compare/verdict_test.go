package compare

import (
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/bench"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios"
)

// result makes seven rounds around each median, spread by the given share.
func result(name string, spread, ring, btree, slice, yardstick float64) *Result {
	measure := func(name string, median float64) bench.Measurement {
		m := bench.Measurement{Name: name}
		for round := -3; round <= 3; round++ {
			m.NsPerMessage = append(m.NsPerMessage, median*(1+spread*float64(round)/3))
		}
		return m
	}
	return &Result{
		Source:    &scenarios.Source{Name: name, Config: engine.KeyedConfig{Config: engine.Config{Capacity: 10, MaxWait: 1500 * time.Millisecond, First: 7}}},
		Buffers:   []bench.Measurement{measure("ring", ring), measure("btree", btree), measure("slice", slice)},
		Yardstick: measure(bench.Yardstick, yardstick),
	}
}

func TestVerdictFollowsFromTheFigures(t *testing.T) {
	for name, tc := range map[string]struct {
		results []*Result
		want    []string
	}{
		"the slice wins": {[]*Result{result("a", 0.01, 20, 40, 10, 30)}, []string{
			"Verdict: embed the slice.", "2.00x as fast as the ring, 4.00x as fast as the btree, 3.00x as fast as the map",
			"engine.NewWithBuffer(", "slicebuf.New[T](),", "engine.Config{Capacity: 10, MaxWait: 1500 * time.Millisecond, First: 7}",
		}},
		"lost in noise": {[]*Result{result("a", 0.3, 11, 40, 10, 30)}, []string{"Verdict: a tie of ring and slice.", "engine.New("}},
		"sure but tiny": {[]*Result{result("a", 0.001, 20, 10.2, 10, 30)}, []string{"Verdict: a tie of btree and slice."}},
		"with exceptions": {[]*Result{result("a", 0.01, 10, 90, 80, 5), result("b", 0.01, 200, 400, 100, 800)}, []string{
			"Verdict: embed the ring.", "2.00x as fast as the slice",
			"On a the map is 2.00x as fast as the ring", "On b the slice is 2.00x as fast as the ring.",
		}},
	} {
		var got strings.Builder
		if err := (&Report{Results: tc.results}).PrintVerdict(&got); err != nil {
			t.Fatal(err)
		}
		for _, want := range tc.want {
			if !strings.Contains(got.String(), want) {
				t.Errorf("%s: no %q in\n%s", name, want, &got)
			}
		}
	}
}
