package kafka_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reseq/reseq/adapters/internal/relaytest"
	"github.com/reseq/reseq/adapters/internal/servers"
	"github.com/reseq/reseq/adapters/kafka"
	"github.com/reseq/reseq/adapters/outbox"
	"github.com/reseq/reseq/engine/consumer"
)

func (t topic) publisher(options ...kgo.Opt) outbox.Publisher {
	p := must(kafka.NewPublisher(append(options, t.brokers)...))(t)
	t.Cleanup(p.Close)
	return p.Publish
}

func TestPublisherFromOutboxToInbox(t *testing.T) {
	for name, options := range map[string][]kgo.Opt{
		"the client refuses": nil,
		// The large record then shares a batch, which is refused as a whole.
		"the broker refuses": {kgo.ProducerBatchMaxBytes(8 << 20), kgo.ProducerLinger(20 * time.Millisecond)},
	} {
		t.Run(name, func(t *testing.T) {
			topic := newTopic(t, 3)
			relaytest.Run(t, relaytest.Broker[*kgo.Record]{
				Topic: topic.name, Publish: topic.publisher(options...), TooLarge: outbox.Message{Payload: relaytest.Noise(2 << 20)},
				Consume: func(ctx context.Context, config consumer.Config, handle func(context.Context, kafka.Message) error) error {
					c, err := kafka.NewConsumer(kafka.Config{Config: config}, handle, topic.options()...)
					if err != nil {
						return err
					}
					return c.Run(ctx)
				},
				Read: func(r *kgo.Record, header string) ([]byte, string) { return r.Value, headerOf(r, header) },
			})
		})
	}
}

func TestPublisherParksOnlyWhatCannotPass(t *testing.T) {
	topic := createTopic(t, servers.NewName(), 1, kgo.SeedBrokers(servers.Address(t, "kafka")))
	relaytest.Outcomes(t, topic.publisher(kgo.UnknownTopicRetries(1), kgo.MetadataMinAge(100*time.Millisecond)), time.Minute,
		relaytest.Expect(relaytest.Parked, outbox.Message{Topic: "no spaces"}),
		relaytest.Expect(relaytest.Retried, outbox.Message{Topic: topic.name + "-not-made-yet"}),
		relaytest.Expect(relaytest.Stored, outbox.Message{Topic: topic.name}))
	if record := topic.read(1)[0]; record.Value == nil {
		t.Error("an empty payload became a tombstone")
	}
}

func TestPublisherReturnsWhileTheBrokerIsSilent(t *testing.T) {
	topic, cluster := newFakeTopic(t)
	cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		return nil, nil, true
	})
	relaytest.Outcomes(t, topic.publisher(), 200*time.Millisecond, relaytest.Expect(relaytest.Retried, outbox.Message{Topic: topic.name}))
}

func TestPublisherRefusesUnsafeOptions(t *testing.T) {
	for _, c := range []struct {
		want    string
		options []kgo.Opt
	}{
		{"RequiredAcks", []kgo.Opt{kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()}},
		{"RecordPartitioner", []kgo.Opt{kgo.RecordPartitioner(kgo.RoundRobinPartitioner())}},
		{"RecordPartitioner", []kgo.Opt{kgo.RecordPartitioner(kgo.StickyPartitioner())}},
		{"DefaultProduceTopicAlways", []kgo.Opt{kgo.DefaultProduceTopic("t"), kgo.DefaultProduceTopicAlways()}},
		{"ManualFlushing", []kgo.Opt{kgo.ManualFlushing()}},
		{"TransactionalID", []kgo.Opt{kgo.TransactionalID("id")}},
	} {
		if _, err := kafka.NewPublisher(c.options...); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}
