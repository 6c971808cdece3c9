package pulsar_test

import (
	"context"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/reseq/reseq/adapters/internal/contract"
	reseq "github.com/reseq/reseq/adapters/pulsar"
	"github.com/reseq/reseq/engine/consumer"
)

func TestContract(t *testing.T) {
	contract.Run(t, contract.Broker{
		Name: "pulsar",
		Produce: func(t *testing.T, name string, messages []contract.Message) {
			var list []*pulsar.ProducerMessage
			for _, m := range messages {
				list = append(list, &pulsar.ProducerMessage{Key: m.Key, Payload: m.Body})
			}
			createTopic(t, name, 4).produce(list...)
		},
		Consume: func(ctx context.Context, name string, config consumer.Config, handle contract.Handle) error {
			c, err := reseq.NewConsumer(reseq.Config{Config: config, Logger: quiet},
				func(ctx context.Context, m reseq.Message) error { return handle(ctx, m.Key, m.Value.Payload()) },
				connect(t), pulsar.ConsumerOptions{Topic: name, SubscriptionName: "s", Type: pulsar.KeyShared})
			if err != nil {
				return err
			}
			return c.Run(ctx)
		},
	})
}
