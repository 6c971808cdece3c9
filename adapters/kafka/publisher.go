package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reseq/reseq/adapters/internal/broker"
	"github.com/reseq/reseq/adapters/outbox"
)

// Publisher produces an outbox's messages. Give its Publish to [outbox.Outbox.Relay].
type Publisher struct {
	client *kgo.Client
	// Kafka refuses a whole batch for one record, so each call has the client
	// to itself while it finds out which record that was.
	turn chan struct{}
}

// NewPublisher makes a client from your options, and does not connect. It refuses options with which
// a record could be lost, go to the wrong topic or partition, or never be
// sent. Unless they say otherwise, records do not linger.
func NewPublisher(options ...kgo.Opt) (*Publisher, error) {
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.ProducerLinger(0)}, options...)...)
	if err != nil {
		return nil, err
	}
	if err := checkPublisher(client); err != nil {
		client.Close()
		return nil, err
	}
	return &Publisher{client, make(chan struct{}, 1)}, nil
}

func checkPublisher(client *kgo.Client) error {
	partitioner := client.OptValue(kgo.RecordPartitioner).(kgo.Partitioner).ForTopic("probe")
	switch {
	case client.OptValue(kgo.RequiredAcks) != kgo.AllISRAcks():
		return errors.New("kafka: the outbox deletes what is published, so kgo.RequiredAcks must be AllISRAcks")
	case !partitioner.RequiresConsistency(kgo.KeyStringRecord("key", "")):
		return errors.New("kafka: this kgo.RecordPartitioner does not keep a key on one partition")
	case client.OptValue(kgo.DefaultProduceTopicAlways) == true:
		return errors.New("kafka: positions are counted for each topic, and kgo.DefaultProduceTopicAlways would mix the topics")
	case client.OptValue(kgo.ManualFlushing) == true || client.OptValues(kgo.TransactionalID)[1] == true:
		return errors.New("kafka: a publisher can use neither kgo.ManualFlushing nor kgo.TransactionalID")
	}
	return nil
}

// Publish is an [outbox.Publisher]. A result is nil once all in-sync replicas have the record.
// Any goroutine may call it, and calls take turns.
func (p *Publisher) Publish(ctx context.Context, messages []outbox.Message) []error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return slices.Repeat([]error{ctx.Err()}, len(messages))
	}
	return broker.SendApart(messages, func(some []outbox.Message) []error {
		return broker.SendAll(ctx, some, func(m outbox.Message, report func(error)) { p.produce(ctx, m, report) })
	}, isRefusal)
}

func (p *Publisher) produce(ctx context.Context, m outbox.Message, report func(error)) {
	record := &kgo.Record{Topic: m.Topic, Key: []byte(m.Key), Value: m.Payload}
	if record.Value == nil { // which would be a tombstone
		record.Value = []byte{}
	}
	for name, value := range m.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	if err := Stamp(record, m.Pos); err != nil {
		report(broker.Permanent(err))
		return
	}
	p.client.Produce(ctx, record, func(_ *kgo.Record, err error) { report(err) })
}

func isRefusal(err error) bool {
	refusals := []error{kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTopicException}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// Close ends the client. Stop the relays first.
func (p *Publisher) Close() { p.client.Close() }
