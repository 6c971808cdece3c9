package compare

import "testing"

func TestASorterNeedsMoreMessagesThanAnEngine(t *testing.T) {
	for _, tc := range []struct {
		pushed       uint64
		byTime, want bool
	}{{499, false, true}, {4000, false, false}, {4000, true, true}, {5000, true, false}} {
		r := Result{byTime: tc.byTime}
		r.Replay.Pushed = tc.pushed
		if got := r.IsTooShort(); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}
