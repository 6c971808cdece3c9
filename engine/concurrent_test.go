package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/reseq/reseq/engine"
)

// These tests run in a synctest bubble: time is virtual, synctest.Wait returns
// once every goroutine is parked, and a goroutine that is left over is a failure.

type running struct {
	*engine.Concurrent[int]
	t      *testing.T
	log    recorder
	lock   sync.Mutex
	hook   func(event) // runs in the handler
	cancel context.CancelFunc
	ended  chan string
}

func prepare(t *testing.T, config engine.Config, buffer string) *running {
	r := &running{t: t, ended: make(chan string, 1)}
	record := r.log.handler()
	after := func(add func()) {
		r.lock.Lock()
		add()
		last := r.log.events[len(r.log.events)-1]
		r.lock.Unlock()
		if r.hook != nil {
			r.hook(last)
		}
	}
	var err error
	r.Concurrent, err = engine.NewConcurrentWithBuffer(config, engine.Handler[int]{
		Send: func(s engine.Sent[int]) { after(func() { record.Send(s) }) },
		Drop: func(d engine.Dropped[int]) { after(func() { record.Drop(d) }) },
		Skip: func(s engine.Skipped) { after(func() { record.Skip(s) }) },
	}, newBuffer[int](buffer))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *running) start() *running {
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	go func() {
		var err error
		if message := panicOf(func() { err = r.Run(ctx) }); message != "" {
			err = errors.New("panic: " + message)
		}
		r.ended <- fmt.Sprint(err)
	}()
	return r
}

func (r *running) push(positions ...uint64) {
	r.t.Helper()
	for _, pos := range positions {
		if err := r.Push(context.Background(), pos, int(pos)); err != nil {
			r.t.Fatal(err)
		}
	}
}

// pushInBackground returns a channel for the push's error.
func (r *running) pushInBackground(ctx context.Context, pos uint64) chan error {
	result := make(chan error, 1)
	go func() { result <- r.Push(ctx, pos, int(pos)) }()
	synctest.Wait()
	return result
}

func (r *running) events() []event {
	synctest.Wait()
	r.lock.Lock()
	defer r.lock.Unlock()
	return r.log.take()
}

func (r *running) expect(want ...string) {
	r.t.Helper()
	if got := fmt.Sprint(r.events()); got != fmt.Sprint(want) {
		r.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func (r *running) expectEnd(want string) {
	r.t.Helper()
	if got := <-r.ended; got != want {
		r.t.Errorf("Run ended with %s, want %s", got, want)
	}
}

func (r *running) finish() {
	r.t.Helper()
	r.Close()
	r.expectEnd("<nil>")
}

func batchOf(positions ...uint64) (batch []engine.Message[int]) {
	for _, pos := range positions {
		batch = append(batch, engine.Message[int]{Pos: pos, Value: int(pos)})
	}
	return batch
}

func TestMaxWaitFiresInSilenceAndLeavesOutTheQueue(t *testing.T) {
	onEveryBuffer(t, func(t *testing.T, buffer string) {
		synctest.Test(t, func(t *testing.T) {
			r := prepare(t, engine.Config{MaxWait: 100 * time.Millisecond}, buffer)
			r.push(1)
			time.Sleep(time.Hour)
			r.start()
			time.Sleep(60 * time.Millisecond)
			r.push(3)
			time.Sleep(40*time.Millisecond - 1)
			r.expect()
			time.Sleep(time.Nanosecond)
			r.expect("skip 0..0 timeout", "send 1 buffered waited=100")
			time.Sleep(time.Hour)
			r.expect("skip 2..2 timeout", "send 3 buffered waited=100")
			r.finish()
		})
	})
}

// An engine that polled would need 10^11 wake-ups to get through this sleep.
func TestIdleEngineParks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := prepare(t, engine.Config{MaxWait: time.Millisecond}, "ring").start()
		r.push(1, 0)
		time.Sleep(3 * 365 * 24 * time.Hour)
		r.events()
		r.push(2)
		r.expect("send 2 passthru")
		r.finish()
	})
}

func TestSlowHandlerMakesNothingLate(t *testing.T) {
	for name, config := range map[string]engine.Config{"timeout": {MaxWait: time.Millisecond}, "full": {Capacity: 1}} {
		synctest.Test(t, func(t *testing.T) {
			r := prepare(t, config, "ring")
			r.hook = func(e event) {
				if e.kind == "send" && e.pos == 1 {
					time.Sleep(time.Second)
				}
			}
			r.push(1, 3, 4)
			r.start()
			time.Sleep(time.Second / 2)
			r.push(2) // after its deadline and the overflow, but before its gap is given up
			time.Sleep(time.Second)
			if s := r.Stats(); s.Sent != 4 || s.Skipped != 1 || s.Dropped != 0 {
				t.Errorf("%s: %v", name, r.events())
			}
			r.finish()
		})
	}
}

func TestBatchLargerThanALaneLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := prepare(t, engine.Config{Capacity: 1}, "ring").start()
		var batch []engine.Message[int]
		for i := range uint64(20_000) {
			batch = append(batch, engine.Message[int]{Pos: 19_999 - i})
		}
		if err := r.PushBatch(t.Context(), batch); err != nil || batch[0].Pos != 19_999 {
			t.Fatalf("%v, or the slice was changed", err)
		}
		r.finish()
		if s := r.Stats(); s.Sent != 20_000 || s.Skipped != 0 {
			t.Errorf("%+v", s)
		}
	})
}

func TestCapacityStillBites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := prepare(t, engine.Config{Capacity: 2}, "ring").start()
		r.push(2, 4)
		r.expect()
		r.push(6)
		r.expect("skip 0..1 full", "send 2 buffered waited=0")
		r.finish()
		r.expect("skip 3..3 flush", "send 4 buffered waited=0", "skip 5..5 flush", "send 6 buffered waited=0")
	})
}

func TestFullQueuePushesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := prepare(t, engine.Config{}, "ring")
		size := uint64(r.QueueSize())
		for pos := range size { // one goroutine can use every lane
			if err := r.TryPush(pos, 0); err != nil {
				t.Fatalf("message %d of %d: %v", pos, size, err)
			}
		}
		if err := r.TryPush(size, 0); !errors.Is(err, engine.ErrFull) {
			t.Errorf("got %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		batch := batchOf(size+1, size+2)
		if err, ok := errors.AsType[*engine.BatchError[engine.Message[int]]](r.PushBatch(ctx, batch)); !ok ||
			!errors.Is(err, context.DeadlineExceeded) || !slices.Equal(err.NotTaken, batch) {
			t.Errorf("got %v", err)
		}
		blocked := r.pushInBackground(t.Context(), size)
		if len(blocked) > 0 {
			t.Error("the push did not block")
		}
		r.start()
		if err := <-blocked; err != nil {
			t.Error(err)
		}
		r.finish()
		if s := r.Stats(); s.Pushed != size+1 || s.Sent != s.Pushed {
			t.Errorf("%+v", s)
		}
	})
}

func TestHeldIsBoundedWhenEveryMessageNeedsASkip(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := prepare(t, engine.Config{Capacity: 10}, "ring")
		r.ShrinkQueue(2, 8)
		r.hook = func(event) { time.Sleep(time.Millisecond) }
		r.start()
		for i := range uint64(2000) {
			r.push(2*i + 1)
		}
		r.finish()
		if s := r.Stats(); s.Sent != 2000 || s.PeakHeld > 10+2*16 {
			t.Errorf("%+v", s)
		}
	})
}

func TestStrictBlocksWhatIsTooFarAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := prepare(t, engine.Config{Capacity: 2, Strict: true}, "ring").start()
		r.push(2, math.MaxUint64)
		r.expect("drop 18446744073709551615 stray")
		if err := r.TryPush(3, 0); !errors.Is(err, engine.ErrAhead) {
			t.Errorf("got %v", err)
		}
		three, far := r.pushInBackground(t.Context(), 3), r.pushInBackground(t.Context(), 1000)
		if len(three) > 0 {
			t.Error("the push did not block")
		}
		r.push(0)
		r.expect("send 0 buffered waited=0")
		if err := <-three; err != nil {
			t.Error(err)
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err, _ := errors.AsType[*engine.BatchError[engine.Message[int]]](r.PushBatch(ctx, batchOf(12, 5, 4, 1, 7, 11)))
		if err == nil || !slices.Equal(err.NotTaken, batchOf(11, 12)) {
			t.Errorf("got %+v", err)
		}
		r.events()
		r.SkipTo(9)
		r.expect("skip 6..6 manual", "send 7 buffered waited=1000", "skip 8..8 manual")
		r.finish()
		if err := <-far; !errors.Is(err, engine.ErrClosed) {
			t.Errorf("got %v", err)
		}
	})
}

func TestStrictMessagesExpireInSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := prepare(t, engine.Config{MaxWait: time.Second, Strict: true}, "ring").start()
		r.push(2)
		time.Sleep(time.Second)
		r.expect("drop 2 expired")
		r.finish()
	})
}

func TestHandlerMayCallBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := prepare(t, engine.Config{}, "ring")
		r.hook = func(e event) {
			if r.Stats(); e.pos == 0 {
				_ = r.TryPush(5, 0)
				r.SkipTo(3)
				r.Close()
				r.Close()
			}
		}
		r.push(0)
		r.start().expectEnd("<nil>")
		r.expect("send 0 passthru", "skip 1..2 manual", "skip 3..4 flush", "send 5 buffered waited=0")
		for _, err := range []error{r.Push(t.Context(), 6, 0), r.TryPush(6, 0), r.PushBatch(t.Context(), batchOf(6))} {
			if !errors.Is(err, engine.ErrClosed) {
				t.Errorf("got %v", err)
			}
		}
		if err := r.Run(t.Context()); err == nil {
			t.Error("Run ran twice")
		}
	})
}

func TestCancelFreesProducersWhileTheHandlerIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := prepare(t, engine.Config{}, "ring")
		r.ShrinkQueue(1, 4)
		r.hook = func(e event) {
			if e.kind == "send" {
				time.Sleep(time.Hour)
			}
		}
		r.push(0, 1, 2, 9)
		blocked := r.start().pushInBackground(t.Context(), 3)
		r.cancel()
		if synctest.Wait(); len(blocked) == 0 || !errors.Is(<-blocked, engine.ErrClosed) {
			t.Error("the producer was not freed")
		}
		r.expectEnd("context canceled")
		r.expect("send 0 passthru", "drop 1 aborted", "drop 2 aborted", "drop 9 aborted")
	})
}

// Whichever event the handler fails in, and even if it fails in all from then
// on, each message comes back exactly once.
func TestEveryMessageComesBackAfterAPanic(t *testing.T) {
	for seed := range uint64(600) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			config := engine.Config{Capacity: 40, Strict: seed%2 == 0, MaxWait: time.Duration(seed/2%2) * time.Hour}
			r := prepare(t, config, bufferNames[seed%3])
			r.ShrinkQueue(4, 16)
			const messages = 60
			for value := range messages {
				pos := uint64(value)
				if value > 3 {
					pos = random.Uint64N(40)
				}
				if err := r.TryPush(pos, value); err != nil {
					t.Fatal(err)
				}
			}
			untilPanic := random.IntN(messages)
			r.hook = func(event) {
				if untilPanic--; untilPanic == -1 || untilPanic < 0 && seed%5 == 0 {
					panic("handler failed")
				}
			}
			r.Close()
			r.start().expectEnd("panic: handler failed")
			var values []int
			for _, e := range r.events() {
				if e.kind != "skip" {
					values = append(values, e.value)
				}
			}
			slices.Sort(values)
			if s := r.Stats(); len(values) != messages || len(slices.Compact(values)) != messages || s.Pushed != messages || s.Held != 0 {
				t.Fatalf("seed %d: values %v, %+v", seed, values, s)
			}
		})
	}
}

func TestPanicFreesBlockedProducers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := prepare(t, engine.Config{Capacity: 1, Strict: true}, "ring")
		r.hook = func(event) { panic("handler failed") }
		blocked := r.start().pushInBackground(t.Context(), 100)
		r.push(0)
		r.expectEnd("panic: handler failed")
		if err := <-blocked; err == nil || !strings.Contains(err.Error(), "closed") {
			t.Errorf("got %v", err)
		}
	})
}

func TestQueueKeepsNoValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, err := engine.NewConcurrent(engine.Config{}, discard[*[64]byte]())
		if err != nil {
			t.Fatal(err)
		}
		var values []weak.Pointer[[64]byte]
		for pos := range uint64(100) {
			value := new([64]byte)
			values = append(values, weak.Make(value))
			if err := c.TryPush(pos^1, value); err != nil {
				t.Fatal(err)
			}
		}
		go func() { _ = c.Run(t.Context()) }()
		synctest.Wait()
		runtime.GC()
		if slices.ContainsFunc(values, func(value weak.Pointer[[64]byte]) bool { return value.Value() != nil }) {
			t.Error("a value that was sent is still reachable")
		}
	})
}
