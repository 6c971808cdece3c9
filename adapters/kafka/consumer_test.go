package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reseq/reseq/adapters/internal/servers"
	"github.com/reseq/reseq/adapters/kafka"
	"github.com/reseq/reseq/engine/consumer"
	"github.com/reseq/reseq/engine/guard"
)

// records makes one for each word, with its first letter as the key.
func records(words string) (list []*kgo.Record) {
	for _, word := range strings.Fields(words) {
		list = append(list, kgo.KeyStringRecord(word[:1], word))
	}
	return list
}

func numbered(n, keys int) (list []*kgo.Record) {
	for i := range n {
		list = append(list, kgo.KeyStringRecord(strconv.Itoa(i%keys), strconv.Itoa(i)))
	}
	return list
}

var forEver = consumer.Config{Attempts: 1 << 30}

type polledHook struct{ first atomic.Int64 }

func (h *polledHook) OnFetchRecordUnbuffered(r *kgo.Record, polled bool) {
	if polled && r.Partition == 0 {
		h.first.Add(1)
	}
}

func TestFullPartitionIsPausedAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	const each = 30_000
	topic := newTopic(t, 2)
	producer := must(kgo.NewClient(topic.brokers, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(10_000)))(t)
	defer producer.Close()
	list := numbered(2*each, 100)
	for i, r := range list {
		r.Topic, r.Partition = topic.name, int32(i%2)
	}
	must(producer.ProduceSync(t.Context(), list...).First())(t)
	open, hook := make(chan struct{}), new(polledHook)
	m := topic.join(kafka.Config{Config: consumer.Config{MaxUncommitted: 100}}, func(_ context.Context, m kafka.Message) error {
		if string(m.Value.Value) == "0" {
			<-open
		}
		return nil
	}, kgo.FetchMaxPartitionBytes(10_000), kgo.WithHooks(hook))
	eventually(t, "the other partition", func() bool { return m.Stats().Handled >= each })
	if fetched := hook.first.Load(); fetched > each/3 {
		t.Errorf("%d records were fetched for a full partition", fetched)
	}
	close(open)
	eventually(t, "the rest", func() bool { return m.Stats().Handled == 2*each })
}

func TestStopLeavesTheFailureUncommitted(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1)
	topic.produce(records("a1 a2 a3")...)
	m := topic.join(kafka.Config{}, failOn("a2", consumer.ErrPermanent))
	<-m.ended
	if stop, ok := errors.AsType[*consumer.StopError](m.stop()); !ok || stop.Offset != 1 || topic.committed() != 1 {
		t.Errorf("got %v, offset %d", m.stop(), topic.committed())
	}
}

func TestMisuse(t *testing.T) {
	if err := kafka.Stamp(kgo.StringRecord("v"), 1); !errors.Is(err, kafka.ErrNoKey) {
		t.Errorf("no key: got %v", err)
	}
	if err := kafka.StampNext(t.Context(), kgo.KeyStringRecord("k", "v"), guard.NewMemoryVersionService(1)); err == nil {
		t.Error("a record with no topic got a position")
	}
	brokers := kgo.SeedBrokers(newFake(t).ListenAddrs()...)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for want, options := range map[string][]kgo.Opt{
		"group":         {brokers, kgo.ConsumeTopics("t")},
		"ConsumeTopic":  {brokers, kgo.ConsumerGroup("g")},
		"AllISRAcks":    {brokers, kgo.ConsumeTopics("t"), kgo.ConsumerGroup("g"), kgo.DisableIdempotentWrite(), kgo.RequiredAcks(kgo.LeaderAck())},
		"divert":        {brokers, kgo.ConsumeTopics("t"), kgo.ConsumerGroup("g"), kgo.DefaultProduceTopic("t"), kgo.DefaultProduceTopicAlways()},
		"consumed too":  {brokers, kgo.ConsumeTopics("t", "d"), kgo.ConsumerGroup("g")},
		"client closed": {brokers, kgo.ConsumeTopics("t"), kgo.ConsumerGroup("g"), kgo.WithContext(ended)},
	} {
		c, err := kafka.NewConsumer(kafka.Config{DeadLetterTopic: "d"}, succeed, options...)
		if err == nil {
			err = c.Run(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFullPartitionStopsNoOthersMaxWait(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 2)
	producer := must(kgo.NewClient(topic.brokers, kgo.DefaultProduceTopic(topic.name), kgo.RecordPartitioner(kgo.ManualPartitioner())))(t)
	defer producer.Close()
	must(producer.ProduceSync(t.Context(), stamped(t, "a0 a1 a2 a3")...).First())(t)
	reorder := &consumer.Reorder{MaxWait: 50 * time.Millisecond, Positions: consumer.NewMemoryPositions(2)}
	config := consumer.Config{MaxUncommitted: 2, Reorder: reorder, OnFailure: consumer.SlowLane}
	m := topic.join(kafka.Config{Config: config, DeadLetterTopic: createTopic(t, servers.NewName(), 1, topic.brokers).name}, failOn("a0", nil))
	eventually(t, "a full partition", func() bool { return m.Stats().Failures > 0 })
	afterGap := stamped(t, "b1")[0]
	afterGap.Partition = 1
	must(producer.ProduceSync(t.Context(), afterGap).First())(t)
	eventually(t, "the record behind the gap", func() bool { return slices.Equal(m.values(), []string{"b1"}) })
}

type spanKey struct{}

type spanHook struct{}

func (spanHook) OnFetchRecordBuffered(r *kgo.Record) {
	ended, cancel := context.WithCancel(context.WithValue(context.Background(), spanKey{}, "span"))
	cancel()
	r.Context = ended
}

func TestHandlerHasTheRecordsValuesAndTheConsumersEnd(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1)
	topic.produce(records("a1")...)
	seen := make(chan string, 1)
	topic.join(kafka.Config{Config: consumer.Config{Timeout: 50 * time.Millisecond, Backoff: time.Hour}, DrainTimeout: time.Millisecond}, func(ctx context.Context, _ kafka.Message) error {
		<-ctx.Done()
		seen <- fmt.Sprint(ctx.Value(spanKey{}), ", ", context.Cause(ctx))
		return nil
	}, kgo.WithHooks(spanHook{}))
	if got := <-seen; got != "span, consumer: the call timed out" {
		t.Errorf("got %s", got)
	}
}
