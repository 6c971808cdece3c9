package explore

import "slices"

// Advance lets one thread take up to n steps.
func Advance(t *Thread, n int) {
	if t.resume == nil {
		t.start()
	}
	for ; n > 0 && t.Runnable(); n-- {
		t.step()
	}
}

// Settle runs some threads in turn, until each has returned or waits.
func Settle(threads ...*Thread) {
	for range maxSteps {
		for _, t := range threads {
			Advance(t, 1)
		}
		if !slices.ContainsFunc(threads, (*Thread).Runnable) {
			return
		}
	}
	panic("explore: livelock")
}
