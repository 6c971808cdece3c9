package consumer_test

import (
	"context"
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
