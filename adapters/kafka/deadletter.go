package kafka

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reseq/reseq/adapters/internal/broker"
)

// deadLetter returns once all in-sync replicas have the record. A gap has no value.
func (c *Consumer) deadLetter(ctx context.Context, m Message, cause error) error {
	letter := &kgo.Record{Topic: c.config.DeadLetterTopic, Key: []byte(m.Key)}
	if original := m.Value; original != nil {
		letter.Key, letter.Value, letter.Headers = original.Key, original.Value, slices.Clone(original.Headers)
	}
	letter.Headers = append(letter.Headers,
		kgo.RecordHeader{Key: "reseq-error", Value: fmt.Appendf(nil, "%.1000s", cause)},
		kgo.RecordHeader{Key: "reseq-topic", Value: []byte(m.Partition.Topic)},
		kgo.RecordHeader{Key: "reseq-partition", Value: fmt.Append(nil, m.Partition.Number)},
		kgo.RecordHeader{Key: "reseq-offset", Value: fmt.Append(nil, m.Offset)})
	err := c.client.ProduceSync(ctx, letter).FirstErr()
	if err != nil {
		c.config.Logger.Warn("kafka: dead-lettering failed, and its key waits", "topic", letter.Topic, "error", err)
	}
	return err
}

func isLetter(r *kgo.Record) bool {
	return slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == broker.ErrorHeader })
}
