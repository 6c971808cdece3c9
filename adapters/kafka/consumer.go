// Package kafka consumes a Kafka group in parallel and in order by key, with franz-go.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reseq/reseq/adapters/internal/broker"
	"github.com/reseq/reseq/engine/consumer"
)

// Message is a record as a handler gets it.
type Message = consumer.Message[*kgo.Record]

// Config is a consumer's. The zero value is valid.
type Config struct {
	consumer.Config

	// DeadLetterTopic, unless empty, gets what has failed for good, in place of a stop.
	DeadLetterTopic string
	// Position reads a record's position for Reorder. The default reads [PositionHeader].
	Position func(*kgo.Record) (uint64, error)

	CommitInterval time.Duration // default 1 s
	// DrainTimeout is how long running handlers may take once their partition
	// is revoked. Keep it below the rebalance timeout. Default 20 s.
	DrainTimeout time.Duration
	// Logger gets the errors that the consumer outlasts. The default is slog's.
	Logger *slog.Logger
}

// Consumer is one member of a group.
type Consumer struct {
	config  Config
	options []kgo.Opt
	reader  broker.Reader[*kgo.Record]
	core    *consumer.Consumer[*kgo.Record]
	started atomic.Bool
	client  *kgo.Client
	stop    context.CancelCauseFunc

	lock   sync.Mutex
	member string                                 // the id under which the partitions were assigned
	owned  map[consumer.Partition]consumer.Commit // with its last owner's commit, until it has a feed
	feeds  map[consumer.Partition]*feed           // of those that have had records

	// A commit holds committing from reading its offsets to its reply, so none outlasts a revoke.
	committing   sync.Mutex
	metadataSize int
}

var reader = broker.Reader[*kgo.Record]{Key: func(r *kgo.Record) string { return string(r.Key) }, Position: positionOf, IsLetter: isLetter}

// NewConsumer takes your client options, which must name a group and topics. It sets
// the OnPartitions hooks and OnOffsetsFetched, and turns off autocommit. Unless your
// options say otherwise, it reads only what is committed, and a fetch waits 500 ms.
// Do not give Run's context to kgo.WithContext: the client needs to outlast it, to commit.
func NewConsumer(config Config, handle func(context.Context, Message) error, options ...kgo.Opt) (_ *Consumer, err error) {
	if config.CommitInterval < 0 || config.DrainTimeout < 0 {
		return nil, errors.New("kafka: Config.CommitInterval and DrainTimeout must not be negative")
	}
	config.CommitInterval, config.DrainTimeout = cmp.Or(config.CommitInterval, time.Second), cmp.Or(config.DrainTimeout, 20*time.Second)
	config.Logger = broker.Logger(config.Logger, config.Config)
	c := &Consumer{
		config: config, reader: reader.With(config.Config, config.Position),
		owned: map[consumer.Partition]consumer.Commit{}, feeds: map[consumer.Partition]*feed{}, metadataSize: maxMetadata,
	}
	// A partition that is resumed joins only the next fetch, hence the short wait.
	c.options = slices.Concat([]kgo.Opt{kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(500 * time.Millisecond)}, options, []kgo.Opt{
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(c.assigned), kgo.OnOffsetsFetched(c.offsetsFetched), kgo.OnPartitionsRevoked(c.revoked), kgo.OnPartitionsLost(c.lost),
	})
	handler := consumer.Handler[*kgo.Record]{Handle: c.reader.Guard(handle)}
	if config.DeadLetterTopic != "" {
		handler.DeadLetter = c.deadLetter
	}
	if c.core, err = broker.NewCore(config.Config, handler, config.Logger); err != nil {
		return nil, err
	}
	return c, kgo.ValidateOpts(c.options...)
}

// Stats returns those of the consumer.
func (c *Consumer) Stats() consumer.Stats { return c.core.Stats() }

// Stuck acts as [consumer.Consumer.Stuck] does.
func (c *Consumer) Stuck() []consumer.StuckKey { return c.core.Stuck() }

// Redrive acts as [consumer.Consumer.Redrive] does.
func (c *Consumer) Redrive(ctx context.Context, topic, key string) (handled int, err error) {
	return c.core.Redrive(ctx, topic, key)
}

// RedriveAll acts as [consumer.Consumer.RedriveAll] does.
func (c *Consumer) RedriveAll(ctx context.Context) (handled int, err error) {
	return c.core.RedriveAll(ctx)
}

// Discard acts as [consumer.Consumer.Discard] does.
func (c *Consumer) Discard(ctx context.Context, topic, key string) error {
	return c.core.Discard(ctx, topic, key)
}

var errStopping = errors.New("kafka: stopping")

// Run joins the group and consumes. Call it once. When ctx ends, it gives running
// handlers DrainTimeout, commits, leaves the group, and returns nil unless that commit fails.
// It does the same, and returns an error, if the failure policy stops it or the broker refuses it access.
func (c *Consumer) Run(ctx context.Context) (err error) {
	if c.started.Swap(true) {
		return errors.New("kafka: Run was called twice")
	}
	polling, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { stop(errStopping) })()
	c.stop = stop
	if err := c.connect(); err != nil {
		return err
	}
	var group sync.WaitGroup
	var stopped error
	group.Go(func() {
		stopped = c.core.Run(context.WithoutCancel(ctx))
		stop(errStopping)
	})
	group.Go(func() { c.commitRegularly(polling) })
	for polling.Err() == nil {
		c.poll(polling)
	}
	uncommitted := c.release(c.allFed(), true)
	c.core.Close()
	group.Wait()
	c.client.CloseAllowingRebalance()
	if err = context.Cause(polling); errors.Is(err, errStopping) {
		err = nil
	}
	return errors.Join(stopped, err, uncommitted)
}

// connect holds the lock that the hooks take first, as the client may call them before it is returned.
func (c *Consumer) connect() (err error) {
	c.lock.Lock()
	c.client, err = kgo.NewClient(c.options...)
	c.lock.Unlock()
	if err != nil {
		return err
	}
	switch topics := c.client.GetConsumeTopics(); {
	case c.client.OptValue(kgo.ConsumerGroup) == "" || len(topics) == 0 && c.client.OptValue(kgo.ConsumeRegex) == false:
		err = errors.New("kafka: the options need kgo.ConsumerGroup and kgo.ConsumeTopics")
	case c.config.DeadLetterTopic == "":
	case c.client.OptValue(kgo.RequiredAcks) != kgo.AllISRAcks():
		err = errors.New("kafka: a dead letter must be safely stored, so kgo.RequiredAcks must be AllISRAcks")
	case c.client.OptValue(kgo.DefaultProduceTopicAlways) == true:
		err = errors.New("kafka: kgo.DefaultProduceTopicAlways would divert the dead letters")
	case slices.Contains(topics, c.config.DeadLetterTopic):
		err = errors.New("kafka: Config.DeadLetterTopic is consumed too, so a dead letter would come back for ever")
	}
	if err != nil {
		c.client.CloseAllowingRebalance()
	}
	return err
}

// poll never waits for a handler, so it holds up no rebalance.
func (c *Consumer) poll(ctx context.Context) {
	defer c.client.AllowRebalance()
	fetches := c.client.PollFetches(ctx)
	fetches.EachError(func(topic string, partition int32, err error) {
		final := []error{kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.SaslAuthenticationFailed, kerr.FencedInstanceID, kgo.ErrClientClosed}
		if slices.ContainsFunc(final, func(target error) bool { return errors.Is(err, target) }) {
			c.stop(err)
		} else if ctx.Err() == nil {
			c.config.Logger.Warn("kafka: fetch failed", "topic", topic, "partition", partition, "error", err)
		}
	})
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if len(p.Records) > 0 && ctx.Err() == nil {
			c.deliver(consumer.Partition{Topic: p.Topic, Number: p.Partition}, p.Records)
		}
	})
}
