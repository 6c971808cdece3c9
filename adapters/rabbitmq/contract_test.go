package rabbitmq_test

import (
	"context"
	"log/slog"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reseq/reseq/adapters/internal/contract"
	"github.com/reseq/reseq/adapters/rabbitmq"
	"github.com/reseq/reseq/engine/consumer"
)

func TestContract(t *testing.T) { runContract(t, nil) }

func TestContractOnClassicQueues(t *testing.T) { runContract(t, classic) }

func runContract(t *testing.T, args amqp.Table) {
	dial := dialer(t)
	contract.Run(t, contract.Broker{
		Name: "rabbitmq",
		Produce: func(t *testing.T, name string, messages []contract.Message) {
			var list []outgoing
			for _, m := range messages {
				list = append(list, outgoing{m.Key, amqp.Publishing{Body: m.Body}})
			}
			declare(t, rabbitmq.Topic{Name: name, Queues: 4, Args: args}).publish(list)
		},
		Consume: func(ctx context.Context, name string, config consumer.Config, handle contract.Handle) error {
			c, err := rabbitmq.NewConsumer(rabbitmq.Config{Config: config, Logger: slog.New(slog.DiscardHandler)},
				func(ctx context.Context, m rabbitmq.Message) error { return handle(ctx, m.Key, m.Value.Body) },
				rabbitmq.Topic{Name: name, Queues: 4, Args: args}, dial)
			if err != nil {
				return err
			}
			return c.Run(ctx)
		},
	})
}
