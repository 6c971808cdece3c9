//go:build !race

package rocketmq_test

import (
	"context"
	"hash/crc32"
	"log/slog"
	"sync"
	"testing"

	mq "github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/reseq/reseq/adapters/internal/contract"
	"github.com/reseq/reseq/adapters/internal/servers"
	"github.com/reseq/reseq/adapters/rocketmq"
	"github.com/reseq/reseq/engine/consumer"
)

func TestContract(t *testing.T) {
	nameServer := []string{servers.Address(t, "rocketmq")}
	contract.Run(t, contract.Broker{
		Name: "rocketmq",
		Produce: func(t *testing.T, name string, messages []contract.Message) {
			const senders = 32
			top := createTopic(t, name, 4)
			var group sync.WaitGroup
			for sender := range uint32(senders) {
				group.Go(func() {
					for _, m := range messages {
						if crc32.ChecksumIEEE([]byte(m.Key))%senders != sender {
							continue
						}
						if err := top.producer.Send(t.Context(), primitive.NewMessage(name, m.Body).WithShardingKey(m.Key)); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			if group.Wait(); t.Failed() {
				t.FailNow()
			}
		},
		Consume: func(ctx context.Context, name string, config consumer.Config, handle contract.Handle) error {
			// With its default threshold, the client would have fetched all before the broker restarts.
			c, err := rocketmq.NewConsumer(rocketmq.Config{Config: config, Topic: name, Logger: slog.New(slog.DiscardHandler)},
				func(ctx context.Context, m rocketmq.Message) error { return handle(ctx, m.Key, m.Value.Body) },
				append(options(nameServer, name), mq.WithPullThresholdForTopic(8000))...)
			if err != nil {
				return err
			}
			return c.Run(ctx)
		},
	})
}
