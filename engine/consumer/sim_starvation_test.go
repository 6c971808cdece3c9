package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/consumer"
)

// job is a message that takes a while, and fails some times or for ever.
type job struct {
	takes    time.Duration
	failures int
	poison   bool
	err      error
}

// timedRun drives a scheduler in virtual time. Each call takes its job's time, and dead letters always fail.
type timedRun struct {
	*consumer.Scheduler[*job]
	at      *consumer.Assignment[*job]
	now     engine.Time
	offset  int64
	running []timedCall
}

type timedCall struct {
	task *consumer.Task[*job]
	ends engine.Time
}

func newTimedRun(t *testing.T, config consumer.Config) *timedRun {
	handler := consumer.Handler[*job]{Handle: func(_ context.Context, m consumer.Message[*job]) error {
		if m.Value.failures--; m.Value.poison || m.Value.failures >= 0 {
			return m.Value.err
		}
		return nil
	}}
	if config.OnFailure == consumer.DeadLetter {
		handler.DeadLetter = func(context.Context, consumer.Message[*job], error) error { return errInjected }
	}
	s, err := consumer.NewScheduler(config, handler)
	if err != nil {
		t.Fatal(err)
	}
	a, err := s.Assign(consumer.Partition{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return &timedRun{Scheduler: s, at: a}
}

func (r *timedRun) offer(key string, j job) *job {
	r.offset++
	require(r.Offer(r.now, r.at, consumer.Message[*job]{Offset: r.offset, Key: key, Value: &j}) == nil, "a message is refused")
	return &j
}

// until runs until so many are handled in all or the time is up, and reports whether they were.
func (r *timedRun) until(handled uint64, limit time.Duration) bool {
	for end := r.now.Add(limit); r.Stats(r.now).Handled < handled; {
		for task := r.Next(r.now); task != nil; task = r.Next(r.now) {
			r.running = append(r.running, timedCall{task, r.now.Add(task.Message.Value.takes)})
		}
		next, ok := r.Deadline()
		if !ok {
			next = end + 1
		}
		for _, c := range r.running {
			next = min(next, c.ends)
		}
		if r.now = min(next, end); next > end {
			return false
		}
		r.running = slices.DeleteFunc(r.running, func(c timedCall) bool {
			if c.ends == r.now {
				r.Done(r.now, c.task, c.task.Run(context.Background()))
			}
			return c.ends == r.now
		})
		r.Advance(r.now)
	}
	return true
}

// The faults here never end. The oldest keys fail slowly, and all others must advance meanwhile.
func TestSimulationOfLastingFaults(t *testing.T) {
	for seed := range uint64(400) {
		w := &world{random: rand.New(rand.NewPCG(seed, 1))}
		config := consumer.Config{
			Workers: oneOf(w, 1, 2, 3, 16), SlowWorkers: oneOf(w, 1, 2, 16), Attempts: oneOf(w, 2, 5),
			Backoff: time.Millisecond, MaxBackoff: oneOf[time.Duration](w, 1, 50) * time.Millisecond, OnFailure: oneOf(w, consumer.SlowLane, consumer.DeadLetter),
		}
		r, poisoned, failsAfter := newTimedRun(t, config), oneOf(w, 3, 20, 60), oneOf[time.Duration](w, 3, 30)*time.Millisecond
		for i := range poisoned {
			r.offer(fmt.Sprint("poison", i), job{takes: failsAfter, poison: true, err: oneOf(w, errInjected, errInjected, consumer.RetryAfter(1, errInjected))})
		}
		round := time.Duration(poisoned)*failsAfter + config.MaxBackoff // in which each has a turn on one worker
		r.until(1, time.Duration(config.Attempts+1)*round)

		const healthy = 300
		for i := range healthy {
			r.offer(fmt.Sprint("healthy", i%50), job{takes: time.Millisecond})
		}
		// They have half of the workers, or of a single one's time, once the running calls have ended.
		if !r.until(healthy, 2*healthy*time.Millisecond/time.Duration(config.Workers)+3*failsAfter) {
			t.Fatalf("seed %d: healthy keys starve: %d of %d were handled with %+v", seed, r.Stats(r.now).Handled, healthy, config)
		}

		failures := config.Attempts - 1
		if config.OnFailure == consumer.SlowLane {
			failures = config.Attempts + 1
		}
		r.offer("flaky", job{takes: time.Millisecond, failures: failures, err: errInjected})
		if !r.until(healthy+1, time.Duration(failures+1)*2*round) {
			t.Fatalf("seed %d: a retry starves with %+v", seed, config)
		}
	}
}

func TestRetriesAdvanceBesideEndlessFreshWork(t *testing.T) {
	for _, workers := range []int{1, 2, 16} {
		r := newTimedRun(t, consumer.Config{Workers: workers})
		flaky := r.offer("flaky", job{takes: time.Millisecond, failures: 1, err: errInjected})
		for i := range 9000 {
			r.offer(fmt.Sprint(i), job{takes: time.Millisecond})
		}
		r.until(9000, 103*time.Millisecond)
		wantEqual(t, "the failures to come", flaky.failures, -1)
	}
}

func TestBacklogGoesSoonAfterAnOutage(t *testing.T) {
	const keys, workers, work, outage = 1000, 100, 20 * time.Millisecond, 6 * time.Second
	down := errors.New("the database is down")
	for name, c := range map[string]struct {
		config consumer.Config
		err    error
	}{
		"slow lane":   {consumer.Config{OnFailure: consumer.SlowLane, MaxBackoff: time.Second}, down},
		"retry after": {consumer.Config{OnFailure: consumer.DeadLetter}, fmt.Errorf("wrapped: %w", consumer.RetryAfter(time.Second, down))},
	} {
		c.config.Workers = workers
		r, jobs := newTimedRun(t, c.config), make([]*job, 5*keys)
		for i := range jobs {
			jobs[i] = r.offer(fmt.Sprint(i%keys), job{takes: work, poison: true, err: c.err})
		}
		r.until(1, outage)
		wantEqual(t, name+": the failing keys", r.Stats(r.now).StuckKeys[consumer.Failing], keys)
		for _, j := range jobs {
			j.poison = false
		}
		if !r.until(5*keys, 5*keys/workers*work+2*time.Second) {
			t.Errorf("%s: only %d are handled", name, r.Stats(r.now).Handled)
		}
	}
}
