package pulsar

import (
	"context"
	"fmt"
	"maps"

	gopulsar "github.com/apache/pulsar-client-go/pulsar"

	"github.com/reseq/reseq/adapters/internal/broker"
)

// openLetters first makes sure of a subscription, because Pulsar may delete what no subscription waits for.
func (c *Consumer) openLetters() (letters gopulsar.Producer, err error) {
	keeper, err := c.client.Subscribe(gopulsar.ConsumerOptions{
		Topic: c.config.DeadLetterTopic, SubscriptionName: c.options.SubscriptionName,
		SubscriptionInitialPosition: gopulsar.SubscriptionPositionEarliest, ReceiverQueueSize: 1,
	})
	if err == nil {
		keeper.Close()
	}
	if err == nil || brokerSaid(err, "ConsumerBusy") { // then it has a reader, so it exists
		// A letter can be over the broker's size limit, as its message may have come compressed or in chunks.
		letters, err = c.client.CreateProducer(gopulsar.ProducerOptions{Topic: c.config.DeadLetterTopic, DisableBatching: true, EnableChunking: true})
	}
	if err != nil {
		return nil, fmt.Errorf("pulsar: opening the dead-letter topic: %w", err)
	}
	return letters, nil
}

// deadLetter returns once the broker has stored the message. A gap has no payload.
func (c *Consumer) deadLetter(ctx context.Context, m Message, cause error) error {
	letter, offset := &gopulsar.ProducerMessage{Key: m.Key, Properties: map[string]string{}}, fmt.Sprint(m.Offset)
	if original := m.Value; original != nil {
		letter.Key, letter.OrderingKey, letter.Payload, letter.EventTime = original.Key(), original.OrderingKey(), original.Payload(), original.EventTime()
		maps.Copy(letter.Properties, original.Properties())
		offset = original.ID().String()
	}
	maps.Copy(letter.Properties, map[string]string{
		"reseq-error":     fmt.Sprintf("%.1000s", cause),
		"reseq-topic":     m.Partition.Topic,
		"reseq-partition": fmt.Sprint(m.Partition.Number),
		"reseq-offset":    offset,
	})
	_, err := c.letters.Send(ctx, letter)
	if err != nil {
		c.config.Logger.Warn("pulsar: dead-lettering failed, and its key waits", "topic", c.config.DeadLetterTopic, "error", err)
	}
	return err
}

func isLetter(m gopulsar.Message) bool { return m.Properties()[broker.ErrorHeader] != "" }
