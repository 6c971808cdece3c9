package consumer_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reseq/reseq/engine/consumer"
)

// What a message waits for cannot come after Close, and may well be next in the broker.
func TestCloseFailsNoMessageThatWaitsForAnother(t *testing.T) {
	for name, config := range map[string]consumer.Config{
		"held":   {Reorder: reordering(10).Reorder},
		"parked": {ParkFor: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := startConsumer(t, config, func(_ context.Context, m numbered) error {
					if m.Key == "waits" {
						return consumer.ErrEarly
					}
					time.Sleep(time.Minute)
					return nil
				})
				if _, err := r.Push(t.Context(), r.at, numbered{Key: "slow"}, numbered{Offset: 1, Key: "waits", Pos: 1}); err != nil {
					t.Fatal(err)
				}
				r.finish(1)
			})
		})
	}
}

// Calls that end together contend for the lock, which is when a worker goes idle. The bubble fails if one stays so.
func TestNoWorkerOutlastsRun(t *testing.T) {
	for range 100 {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			gate := make(chan struct{})
			c, err := consumer.New(consumer.Config{Workers: 200}, consumer.Handler[int]{
				Handle: func(context.Context, consumer.Message[int]) error { <-gate; return nil },
			})
			wantEqual(t, "the error", err, nil)
			go func() { _ = c.Run(ctx) }()
			a, err := c.Assign(consumer.Partition{}, nil)
			wantEqual(t, "the error", err, nil)
			for offset := range int64(200) {
				_, err := c.Push(ctx, a, consumer.Message[int]{Offset: offset, Key: fmt.Sprint(offset)})
				wantEqual(t, "the error", err, nil)
			}
			synctest.Wait()
			cancel()
			synctest.Wait()
			close(gate)
		})
	}
}
