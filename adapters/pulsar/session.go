package pulsar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	gopulsar "github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/backoff"

	"github.com/reseq/reseq/engine/consumer"
)

var errDisconnected = errors.New("pulsar: the broker or the connection dropped the consumer")

// session is one of the client's consumers, and lasts until it first loses a connection. The
// client would reconnect silently, while the broker redelivers all unacknowledged messages to this
// or another consumer. The backlog would then be handled twice, perhaps in two processes at once.
// So a session drops its backlog and closes that consumer.
type session struct {
	*Consumer
	end context.CancelCauseFunc

	lock  sync.Mutex
	feeds map[string]*feed // by the broker's name for the partition
}

// runSession always returns the cause of its end.
func (c *Consumer) runSession(ctx context.Context, isFirst bool) (subscribed bool, _ error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	s := &session{Consumer: c, end: end, feeds: map[string]*feed{}}
	if needsClaim(c.config, c.options) {
		claim, err := open(ctx, s.claim)
		if err != nil {
			return false, err
		}
		defer claim.Close()
	}
	source, err := open(ctx, func() (gopulsar.Consumer, error) {
		source, err := s.subscribe()
		if err == nil && isFirst {
			c.warnOfEmptyTopics()
		}
		return source, err
	})
	if err != nil {
		return false, err
	}
	defer source.Close() // sends the acknowledgements that the client has grouped
	c.config.Logger.Info("pulsar: subscribed", "subscription", c.options.SubscriptionName)
	for ctx.Err() == nil {
		// The client may have dropped messages if the session has ended, so none after that counts.
		if delivery, err := source.Receive(ctx); err != nil {
			end(fmt.Errorf("pulsar: receiving: %w", err))
		} else if ctx.Err() == nil {
			s.push(ctx, delivery)
		}
	}
	s.drain()
	return true, context.Cause(ctx)
}

func (s *session) subscribe() (gopulsar.Consumer, error) {
	options := s.options
	options.Topics = slices.Clone(options.Topics) // the client writes to it
	options.Interceptors = append(slices.Clone(options.Interceptors), s)
	options.EventListener, options.BackOffPolicyFunc = s, s.disconnected
	source, err := s.client.Subscribe(options)
	if err != nil {
		return nil, fmt.Errorf("pulsar: subscribing: %w", err)
	}
	return source, nil
}

// warnOfEmptyTopics is the only sign of a misspelt name, as the broker creates a topic that is missing.
// It takes a reader, because a consumer that is asked for its last message would seem disconnected.
func (c *Consumer) warnOfEmptyTopics() {
	for _, topic := range topicsOf(c.options) {
		reader, err := c.client.CreateReader(gopulsar.ReaderOptions{Topic: topic, StartMessageID: gopulsar.EarliestMessageID(), ReceiverQueueSize: 1})
		if err != nil {
			return // a role may be allowed only its own subscription
		}
		hasMessages := reader.HasNext()
		reader.Close()
		if !hasMessages {
			c.config.Logger.Warn("pulsar: a topic has no messages; if it should, check its name", "topic", topic)
		}
	}
}

// disconnected is the client's only sign of a lost connection: it asks for a policy each time it starts to connect again.
func (s *session) disconnected() backoff.Policy {
	s.end(errDisconnected)
	return s.options.BackOffPolicyFunc()
}

// claim keeps other processes out, by an exclusive subscription to an empty topic beside each of the real ones.
func (s *session) claim() (gopulsar.Consumer, error) {
	topics := topicsOf(s.options)
	for i, topic := range topics {
		topics[i] = "non-persistent://" + strings.TrimPrefix(partitionOf(topic).Topic, "persistent://") + "-reseq-sole"
	}
	claim, err := s.client.Subscribe(gopulsar.ConsumerOptions{Topics: topics, SubscriptionName: s.options.SubscriptionName, BackOffPolicyFunc: s.disconnected})
	if brokerSaid(err, "ConsumerBusy") {
		return nil, fmt.Errorf("pulsar: Reorder.SoleConsumer is set, but subscription %q has another consumer: %w", s.options.SubscriptionName, err)
	} else if err != nil {
		return nil, fmt.Errorf("pulsar: subscribing to %v, which keeps other consumers out: %w", topics, err)
	}
	return claim, nil
}

// drain waits for running handlers even after a loss, because the other partitions are still this consumer's.
func (s *session) drain() {
	var assignments []*consumer.Assignment[gopulsar.Message]
	s.lock.Lock()
	for _, f := range s.feeds {
		if f.assignment != nil {
			assignments = append(assignments, f.assignment)
		}
	}
	s.lock.Unlock()
	draining, cancel := context.WithTimeout(context.Background(), s.config.DrainTimeout)
	defer cancel()
	s.core.Revoke(draining, assignments...)
}
