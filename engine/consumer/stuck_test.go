package consumer_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reseq/reseq/engine/consumer"
)

func (s *script) stuckAre(want ...string) {
	s.t.Helper()
	var got []string
	for _, k := range s.Stuck(s.now) {
		got = append(got, fmt.Sprintf("%s%d in %d is %s for %v after %d: %v", k.Key, k.Offset, k.Partition.Number, k.Cause, k.Age, k.Attempts, k.LastError))
	}
	wantEqual(s.t, "the list", strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func TestStuckKeysAreListedWithTheirCause(t *testing.T) {
	s := newScript(t, consumer.Config{Timeout: 2 * time.Second}, false)
	s.offer("a0 b1 c2 a3")
	s.starts("handle a0", "handle b1", "handle c2")
	s.stuckAre()
	s.ends("handle a0", errInjected)
	s.ends("handle b1", consumer.ErrEarly)
	s.after(time.Second)
	s.starts("handle a0")
	s.ends("handle a0", consumer.RetryAfter(time.Minute, nil))
	s.after(time.Second)
	s.stuckAre(
		"a0 in 0 is failing for 2s after 2: consumer: try again later",
		"b1 in 0 is parked for 2s after 1: consumer: the message is early",
		"c2 in 0 is hung for 2s after 0: <nil>")
	wantEqual(t, "the counts", fmt.Sprint(s.stats().StuckKeys), "map[failing:1 hung:1 parked:1]")
	s.assign("orders", 1)
	wantEqual(t, "the partitions", fmt.Sprint(s.stats().Partitions), "[{{orders 0} 4 0 -1} {{orders 1} 0 -1 -1}]")
}

func TestKeyAtAGapIsListedWithWhatIsMissing(t *testing.T) {
	s := newScript(t, consumer.Config{Reorder: &consumer.Reorder{Positions: consumer.NewMemoryPositions(9)}}, false)
	s.offer("a0@5 a1@2")
	s.runs("load a0")
	s.after(time.Second)
	s.stuckAre("a1 in 0 is gap for 1s after 0: consumer: positions 0 to 1 never came")
	s.offer("a2@0")
	s.stuckAre()
}

func TestEventsAreLoggedAtABoundedRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		c, err := consumer.New(consumer.Config{
			Logger: slog.New(slog.NewTextHandler(&out, nil)), OnFailure: consumer.DeadLetter, MaxUncommitted: 50,
			Reorder: &consumer.Reorder{Positions: consumer.NewMemoryPositions(100), MaxWait: time.Second},
		}, consumer.Handler[int]{
			Handle:     func(context.Context, consumer.Message[int]) error { return errInjected },
			DeadLetter: func(context.Context, consumer.Message[int], error) error { return nil },
		})
		wantEqual(t, "the error", err, nil)
		result := make(chan error)
		go func() { result <- c.Run(t.Context()) }()
		a, err := c.Assign(consumer.Partition{Topic: "orders"}, nil)
		wantEqual(t, "the error", err, nil)
		messages := make([]consumer.Message[int], 100)
		for i := range messages {
			messages[i] = consumer.Message[int]{Offset: int64(i), Key: fmt.Sprint(i), Pos: 1}
		}
		_, err = c.Push(t.Context(), a, messages...)
		wantEqual(t, "the error", err, nil)
		time.Sleep(3 * time.Second)
		c.Revoke(t.Context(), a)
		c.Close()
		wantEqual(t, "the error", <-result, nil)
		for text, want := range map[string]int{
			"is assigned": 1, "is revoked": 1, "set Reorder.First to 1": 1, "a gap is given up": 10, "waits for a retry": 10, "dead-lettered": 10,
		} {
			wantEqual(t, text, strings.Count(out.String(), text), want)
		}
		wantEqual(t, "that the pause was logged", strings.Contains(out.String(), "is full"), true)
	})
}
