package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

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

func TestRestartRepeatsNothingFinishedBeyondTheCommit(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1)
	topic.produce(records("a1 b1 c1 b2 a2")...)
	first := topic.join(kafka.Config{Config: forEver}, failOn("b1", nil))
	eventually(t, "the other keys", func() bool { return len(first.values()) == 3 })
	if err := first.stop(); err != nil || topic.committed() != 1 {
		t.Fatalf("got %v, offset %d", err, topic.committed())
	}
	second := topic.join(kafka.Config{CommitInterval: 10 * time.Millisecond}, succeed)
	eventually(t, "the commit", func() bool { return topic.committed() == 5 })
	if got := second.values(); !slices.Equal(got, []string{"b1", "b2"}) {
		t.Errorf("got %v", got)
	}
}

func TestMetadataShrinksToTheBrokersLimit(t *testing.T) {
	t.Parallel()
	cluster := newFake(t)
	var accepted atomic.Int64
	cluster.ControlKey(int16(kmsg.OffsetCommit), func(request kmsg.Request) (kmsg.Response, error, bool) { //nolint:staticcheck // kfake's signature
		cluster.KeepControl()
		commit := request.(*kmsg.OffsetCommitRequest)
		if size := len(*commit.Topics[0].Partitions[0].Metadata); size <= 100 {
			accepted.Store(int64(size))
			return nil, nil, false
		}
		response := commit.ResponseKind().(*kmsg.OffsetCommitResponse)
		response.Topics = []kmsg.OffsetCommitResponseTopic{{Topic: commit.Topics[0].Topic, TopicID: commit.Topics[0].TopicID,
			Partitions: []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: kerr.OffsetMetadataTooLarge.Code}}}}
		return response, nil, true
	})
	topic := createTopic(t, "t", 1, kgo.SeedBrokers(cluster.ListenAddrs()...))
	topic.produce(numbered(6000, 2)...)
	first := topic.join(kafka.Config{Config: forEver}, failOn("1", nil))
	eventually(t, "the even ones", func() bool { return len(first.values()) == 3000 })
	if err := first.stop(); err != nil || topic.committed() != 1 || accepted.Load() == 0 {
		t.Errorf("got %v, offset %d, %d bytes", err, topic.committed(), accepted.Load())
	}
}

func TestCommitPassesTheHolesOfTransactions(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1)
	producer := must(kgo.NewClient(topic.brokers, kgo.TransactionalID(topic.name), kgo.DefaultProduceTopic(topic.name)))(t)
	defer producer.Close()
	for i, words := range []string{"a1", "a2 a3", "a4"} {
		if err := errors.Join(producer.BeginTransaction(), producer.ProduceSync(t.Context(), records(words)...).FirstErr(), producer.EndTransaction(t.Context(), i != 1)); err != nil {
			t.Fatal(err)
		}
	}
	m := topic.join(kafka.Config{}, succeed)
	eventually(t, "two records", func() bool { return len(m.values()) == 2 })
	if err := m.stop(); err != nil || !slices.Equal(m.values(), []string{"a1", "a4"}) || topic.committed() != 6 {
		t.Errorf("got %v, %v, offset %d", m.values(), err, topic.committed())
	}
}

func TestRebalanceRepeatsAndOvertakesNothing(t *testing.T) {
	t.Parallel()
	const n, keys = 3000, 40
	topic := newTopic(t, 4)
	topic.produce(numbered(n, keys)...)
	var lock sync.Mutex
	var joined atomic.Bool
	next, total := map[string]int{}, 0
	handle := func(_ context.Context, m kafka.Message) error {
		if !joined.Load() {
			time.Sleep(50 * time.Millisecond)
		}
		lock.Lock()
		defer lock.Unlock()
		if i, _ := strconv.Atoi(string(m.Value.Value)); i/keys != next[m.Key] {
			t.Errorf("key %s: got its number %d, want %d", m.Key, i/keys, next[m.Key])
		}
		next[m.Key]++
		total++
		return nil
	}
	config := kafka.Config{Config: consumer.Config{Workers: 4}, CommitInterval: time.Hour}
	first := topic.join(config, handle)
	eventually(t, "a start", func() bool { return len(first.values()) > 0 })
	second := topic.join(config, handle)
	eventually(t, "the second member", func() bool { return len(second.values()) > 0 })
	joined.Store(true)
	eventually(t, "the end", func() bool { return len(first.values())+len(second.values()) >= n })
	if err := errors.Join(first.stop(), second.stop()); err != nil || total != n {
		t.Errorf("got %d, %v", total, err)
	}
}

func TestLostPartitionIsNotCommitted(t *testing.T) {
	t.Parallel()
	cluster := newFake(t)
	topic := createTopic(t, "t", 1, kgo.SeedBrokers(cluster.ListenAddrs()...))
	topic.produce(records("a1 a2")...)
	var calls atomic.Int64
	m := topic.join(kafka.Config{CommitInterval: time.Hour}, func(ctx context.Context, _ kafka.Message) error {
		if calls.Add(1) == 2 {
			<-ctx.Done() // and then it claims success
		}
		return nil
	})
	eventually(t, "the second call", func() bool { return calls.Load() == 2 })
	cluster.ControlKey(int16(kmsg.Heartbeat), func(request kmsg.Request) (kmsg.Response, error, bool) { //nolint:staticcheck // kfake's signature
		response := request.ResponseKind().(*kmsg.HeartbeatResponse)
		response.ErrorCode = kerr.UnknownMemberID.Code
		return response, nil, true
	})
	eventually(t, "both again", func() bool { return len(m.values()) == 4 })
	if got := m.values(); !slices.Equal(got, []string{"a1", "a2", "a1", "a2"}) || topic.committed() != -1 {
		t.Errorf("got %v, offset %d", got, topic.committed())
	}
}

// The heartbeat is slow, so a commit is the first to learn of the expulsion, as after a long pause.
func TestExpelledMemberLeavesTheNewOwnersCommitAlone(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1)
	topic.produce(records("a1 b1 c1")...)
	wake, cancelled := make(chan struct{}), make(chan struct{})
	config := kafka.Config{CommitInterval: 10 * time.Millisecond, DrainTimeout: 10 * time.Millisecond}
	expelled := topic.join(config, func(ctx context.Context, m kafka.Message) error {
		switch m.Key {
		case "b":
			<-wake
		case "c":
			<-ctx.Done()
			close(cancelled)
		}
		return ctx.Err()
	}, kgo.HeartbeatInterval(time.Minute), kgo.SessionTimeout(3*time.Minute))
	eventually(t, "the first commit", func() bool { return len(expelled.values()) == 1 && topic.committed() == 1 })
	time.Sleep(time.Second) // the client's first heartbeat comes early
	topic.expel()
	topic.join(config, succeed)
	eventually(t, "the new owner's commit", func() bool { return topic.committed() == 3 })
	close(wake)
	<-cancelled
	if err := expelled.stop(); err != nil || topic.committed() != 3 {
		t.Errorf("got %v, offset %d", err, topic.committed())
	}
}

func TestRangesBeyondATruncatedLogSkipNothing(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1)
	topic.commit(2, "reseq1:AgEC") // 3 and 4 were finished, in a log that is gone
	topic.produce(records("a1")...)
	m := topic.join(kafka.Config{CommitInterval: 10 * time.Millisecond}, succeed)
	eventually(t, "the reset", func() bool { return len(m.values()) == 1 })
	topic.produce(records("a2 a3 a4 a5 a6")...)
	eventually(t, "the commit", func() bool { return topic.committed() == 6 })
	if got := m.values(); len(got) != 6 {
		t.Errorf("got %v", got)
	}
}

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

func TestReorderAndDeadLetters(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1)
	letters := createTopic(t, servers.NewName(), 1, topic.brokers)
	list, service := records("a1 a2 a3 a4 a5"), guard.NewMemoryVersionService(10)
	for _, r := range list {
		r.Topic = topic.name
		if err := kafka.StampNext(t.Context(), r, service); err != nil {
			t.Fatal(err)
		}
	}
	topic.produce(list[2], list[0], list[4], list[1], records("unstamped")[0])
	reorder := &consumer.Reorder{First: 1, MaxWait: 200 * time.Millisecond, Positions: consumer.NewMemoryPositions(10)}
	m := topic.join(kafka.Config{Config: consumer.Config{Reorder: reorder}, DeadLetterTopic: letters.name, CommitInterval: 10 * time.Millisecond}, failOn("a2", consumer.ErrPermanent))
	var got []string
	for _, r := range letters.read(3) {
		got = append(got, fmt.Sprintf("%s %s @%s", r.Key, r.Value, r.Headers[len(r.Headers)-1].Value))
	}
	eventually(t, "the commit", func() bool { return topic.committed() == 5 })
	if slices.Sort(got); !slices.Equal(got, []string{"a  @-1", "a a2 @3", "u unstamped @4"}) || !slices.Equal(m.values(), []string{"a1", "a3", "a5"}) {
		t.Errorf("dead letters %q, handled %v", got, m.values())
	}
}

func TestSoleConsumerIsRefusedBesideAnother(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 2)
	topic.produce(records("a1")...)
	other := topic.join(kafka.Config{}, succeed)
	eventually(t, "a start", func() bool { return len(other.values()) > 0 })
	sole := topic.join(kafka.Config{Config: consumer.Config{Reorder: &consumer.Reorder{SoleConsumer: true, Positions: consumer.NewMemoryPositions(1)}}}, succeed)
	if <-sole.ended; !strings.Contains(fmt.Sprint(sole.stop()), "1 of the 2 partitions") {
		t.Errorf("got %v", sole.stop())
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
