package engine_test

import (
	"bytes"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reseq/reseq/engine"
)

var decimal = engine.Codec[int]{
	Encode: func(n int) ([]byte, error) { return []byte(strconv.Itoa(n)), nil },
	Decode: func(data []byte) (int, error) { return strconv.Atoi(string(data)) },
}

func TestConcurrentCarriesOnAfterARestore(t *testing.T) {
	for _, strict := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			config := engine.Config{Capacity: 2, Strict: strict}
			old := prepare(t, config, "ring").start()
			old.push(0, 1, 2, 3, 5)
			var file bytes.Buffer
			succeed(t, old.Snapshot(t.Context(), &file, decimal))
			if old.Restore(bytes.NewReader(file.Bytes()), decimal) == nil {
				t.Error("Restore was accepted after Run")
			}
			old.finish()
			if err := old.Snapshot(t.Context(), &file, decimal); !errors.Is(err, engine.ErrClosed) {
				t.Errorf("after Run: %v", err)
			}

			r := prepare(t, config, "slice")
			if succeed(t, r.Restore(&file, decimal)); r.Stats().Held != 1 {
				t.Errorf("restored %+v", r.Stats())
			}
			succeed(t, r.TryPush(4, 4))
			r.start().expect("send 4 buffered waited=0", "send 5 buffered waited=0")
			r.push(7)
			synctest.Wait()
			r.cancel()
			r.expect("drop 7 aborted")
			r.expectEnd("context canceled")
		})
	}
}

func TestConcurrentKeyedCarriesOnAfterARestore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := engine.KeyedConfig{Config: engine.Config{MaxWait: 100 * time.Millisecond}}
		old, r := prepareKeys(t, config), prepareKeys(t, config)
		finish := old.start(t.Context())
		old.push([]messageOfKey{{Key: 1, Epoch: 7}, {Key: 1, Epoch: 8, Pos: 1}}, 1)
		time.Sleep(30 * time.Millisecond)
		var file bytes.Buffer
		old.must(old.Snapshot(t.Context(), &file, decimal, decimal))
		finish("<nil>")

		time.Sleep(time.Hour)
		r.must(r.Restore(&file, decimal, decimal))
		finish = r.start(t.Context())
		r.must(r.TryPushEpoch(1, 7, 1, 0))
		time.Sleep(70*time.Millisecond - 1)
		r.expect("1: drop 1 stale")
		time.Sleep(time.Nanosecond)
		r.expect("1: skip 0..0 timeout", "1: send 1 buffered waited=100")
		finish("<nil>")
	})
}
