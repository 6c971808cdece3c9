package pulsar

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	gopulsar "github.com/apache/pulsar-client-go/pulsar"

	"github.com/reseq/reseq/adapters/internal/broker"
	"github.com/reseq/reseq/adapters/outbox"
)

// Publisher sends an outbox's messages. Give its Publish to [outbox.Outbox.Relay].
type Publisher struct {
	client  gopulsar.Client
	options gopulsar.ProducerOptions

	lock    sync.Mutex
	senders map[string]*sender // by topic; nil once closed
	closing sync.WaitGroup
}

// sender is a topic's producer, which opens at its first use.
type sender struct {
	open func() (gopulsar.Producer, error)
	// The client numbers a message before it queues it. If a higher number overtakes the
	// message, a broker that deduplicates confirms it but drops it.
	sending sync.Mutex
}

// NewPublisher takes your client, which it never closes, and the options for each topic's producer.
// It turns off batching, which would put several keys in one entry.
func NewPublisher(client gopulsar.Client, options gopulsar.ProducerOptions) (*Publisher, error) {
	switch {
	case client == nil:
		return nil, errors.New("pulsar: the client is nil")
	case options.Topic != "":
		return nil, errors.New("pulsar: each message names its topic, so leave ProducerOptions.Topic empty")
	case options.MessageRouter != nil:
		return nil, errors.New("pulsar: a MessageRouter may not keep a key on one partition; choose a HashingScheme instead")
	}
	options.DisableBatching = true
	return &Publisher{client: client, options: options, senders: map[string]*sender{}}, nil
}

// Publish is an [outbox.Publisher]. A result is nil once the bookies have the message. Any goroutine may call it.
func (p *Publisher) Publish(ctx context.Context, messages []outbox.Message) []error {
	return broker.SendAll(ctx, messages, func(m outbox.Message, report func(error)) {
		message := &gopulsar.ProducerMessage{Key: m.Key, Payload: m.Payload, Properties: m.Headers}
		if err := Stamp(message, m.Pos); err != nil {
			report(broker.Permanent(err))
		} else if strings.HasPrefix(m.Topic, "non-persistent://") {
			report(broker.Permanent(fmt.Errorf("pulsar: topic %q is non-persistent, so a message could be lost", m.Topic)))
		} else if s := p.senderOf(m.Topic); s == nil {
			report(errors.New("pulsar: the publisher is closed"))
		} else { // a topic that is slow to open holds up no other
			go s.send(ctx, message, func(err error) { report(p.judge(m.Topic, s, err)) })
		}
	})
}

func (p *Publisher) senderOf(topic string) *sender {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.senders != nil && p.senders[topic] == nil {
		options := p.options
		options.Topic = topic
		p.senders[topic] = &sender{open: sync.OnceValues(func() (gopulsar.Producer, error) { return p.client.CreateProducer(options) })}
	}
	return p.senders[topic]
}

func (s *sender) send(ctx context.Context, message *gopulsar.ProducerMessage, report func(error)) {
	producer, err := s.open()
	if err != nil {
		report(err)
		return
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	producer.SendAsync(ctx, message, func(_ gopulsar.MessageID, _ *gopulsar.ProducerMessage, err error) { report(err) })
}

func (s *sender) close() {
	if producer, err := s.open(); err == nil {
		producer.Close()
	}
}

// judge marks a permanent refusal, and replaces a producer that may be broken, as the client never reconnects some.
// It goes by the errors' texts, as the client keeps some of their values private.
func (p *Publisher) judge(topic string, s *sender, err error) error {
	switch {
	case err == nil:
		return nil
	case brokerSaid(err, "exceeds MaxMessageSize"):
		return broker.Permanent(err)
	case errors.Is(err, gopulsar.ErrSendQueueIsFull) || errors.Is(err, gopulsar.ErrMemoryBufferIsFull):
		return err
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.senders[topic] == s {
		delete(p.senders, topic)
		p.closing.Go(s.close) // the client may be calling from the goroutine that Close waits for
	}
	if brokerSaid(err, "InvalidTopicName", "Invalid topic", "Invalid short topic name") {
		return broker.Permanent(err)
	}
	return err
}

// Close ends the producers. Stop the relays first.
func (p *Publisher) Close() {
	p.lock.Lock()
	for _, s := range p.senders {
		p.closing.Go(s.close)
	}
	p.senders = nil
	p.lock.Unlock()
	p.closing.Wait()
}
