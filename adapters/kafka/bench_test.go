package kafka_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reseq/reseq/adapters/internal/servers"
	"github.com/reseq/reseq/adapters/kafka"
	"github.com/reseq/reseq/engine/consumer"
)

const benchRecords, benchKeys = 20_000, 1000

// work takes 1 ms a record, checks each key's order, and times from the first record to the last.
type work struct {
	next        [benchKeys]atomic.Int64
	done, wrong atomic.Int64
	start       func() time.Time
	finish      context.CancelFunc
}

func (w *work) handle(r *kgo.Record) {
	w.start()
	time.Sleep(time.Millisecond)
	if i, _ := strconv.Atoi(string(r.Value)); w.next[i%benchKeys].Add(1) != int64(i/benchKeys+1) {
		w.wrong.Add(1)
	}
	if w.done.Add(1) == benchRecords {
		w.finish()
	}
}

// BenchmarkKafka runs both contenders in turn in each iteration, each in a new group.
func BenchmarkKafka(b *testing.B) {
	topic := createTopic(b, servers.NewName(), 4, kgo.SeedBrokers(servers.Address(b, "kafka")))
	topic.produce(numbered(benchRecords, benchKeys)...)
	measure := func(consume func(context.Context, *work, []kgo.Opt) error) (took time.Duration) {
		ctx, cancel := context.WithCancel(b.Context())
		w := &work{start: sync.OnceValue(time.Now)}
		w.finish = func() { took = time.Since(w.start()); cancel() }
		if err := consume(ctx, w, topic.options(kgo.ConsumerGroup(servers.NewName()))); err != nil || w.wrong.Load() > 0 || w.done.Load() != benchRecords {
			b.Fatalf("%v; %d of %d records were out of order", err, w.wrong.Load(), w.done.Load())
		}
		return took
	}
	var plain, parallel time.Duration
	for b.Loop() {
		plain += measure(goroutinePerPartition)
		parallel += measure(func(ctx context.Context, w *work, options []kgo.Opt) error {
			return must(kafka.NewConsumer(kafka.Config{Config: consumer.Config{Workers: 100}},
				func(_ context.Context, m kafka.Message) error { w.handle(m.Value); return nil }, options...))(b).Run(ctx)
		})
	}
	b.ReportMetric(float64(b.N*benchRecords)/plain.Seconds(), "plain-records/s")
	b.ReportMetric(float64(b.N*benchRecords)/parallel.Seconds(), "reseq-records/s")
	b.ReportMetric(plain.Seconds()/parallel.Seconds(), "times")
}

// goroutinePerPartition never makes a partition wait for another or for a fetch, and leaves commits to the client.
func goroutinePerPartition(ctx context.Context, w *work, options []kgo.Opt) error {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	var group sync.WaitGroup
	queues := map[int32]chan *kgo.Record{}
	for ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			if queues[r.Partition] == nil {
				queue := make(chan *kgo.Record, benchRecords)
				queues[r.Partition] = queue
				group.Go(func() {
					for r := range queue {
						w.handle(r)
					}
				})
			}
			queues[r.Partition] <- r
		})
	}
	for _, queue := range queues {
		close(queue)
	}
	group.Wait()
	return nil
}
