package engine_test

import (
	"context"
	"slices"
	"testing"

	"github.com/reseq/reseq/engine"
)

func TestEveryPushEndsOnceIfSizePanics(t *testing.T) {
	// Size is called as each of three messages is held, and as it is sent. With keys, two are evicted instead.
	for keyed, sizeCalls := range map[bool]int{false: 6, true: 4} {
		for fatal := range sizeCalls {
			var ended []int
			calls := 0
			size := func(int) int {
				if calls++; calls > fatal {
					panic("planted")
				}
				return 1
			}
			run := pushedWithSize(t, keyed, size, func(value int) { ended = append(ended, value) })
			message := panicOf(func() { _ = run(t.Context()) })
			if slices.Sort(ended); message != "planted" || !slices.Equal(ended, []int{1, 2, 3}) {
				t.Errorf("keyed %v, call %d: %v ended, with the panic %q", keyed, fatal, ended, message)
			}
		}
	}
}

// pushedWithSize returns the Run of a closed engine that has the values 1 to 3 queued behind a gap.
func pushedWithSize(t *testing.T, keyed bool, size func(int) int, end func(int)) func(context.Context) error {
	t.Helper()
	config := engine.Config{MaxBytes: 100}
	if keyed {
		c, err := engine.NewConcurrentKeyed(engine.KeyedConfig{Config: config, MaxKeys: 1}, engine.KeyedHandler[int, int]{
			Send: func(_ int, s engine.Sent[int]) { end(s.Value) }, Drop: func(_ int, d engine.Dropped[int]) { end(d.Value) }, Size: size,
		})
		succeed(t, err)
		succeed(t, c.PushBatch(t.Context(), []messageOfKey{{Pos: 1, Value: 1}, {Pos: 2, Value: 2}, {Key: 1, Pos: 1, Value: 3}}))
		c.Close()
		return c.Run
	}
	c, err := engine.NewConcurrent(config, engine.Handler[int]{
		Send: func(s engine.Sent[int]) { end(s.Value) }, Drop: func(d engine.Dropped[int]) { end(d.Value) }, Size: size,
	})
	succeed(t, err)
	succeed(t, c.PushBatch(t.Context(), batchOf(1, 2, 3)))
	c.Close()
	return c.Run
}
