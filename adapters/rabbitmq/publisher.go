package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reseq/reseq/adapters/internal/broker"
	"github.com/reseq/reseq/adapters/outbox"
)

// Publisher publishes an outbox's messages. Give its Publish to [outbox.Outbox.Relay].
type Publisher struct {
	dial   dialer
	topics map[string]Topic

	// One bad message makes the broker close the channel, so each call has the channel to itself while it finds that message.
	turn     chan struct{}
	isClosed bool
	conn     *amqp.Connection
	declared map[string]bool // on this connection
	channel  *confirmingChannel
}

// NewPublisher takes your way to connect, as [NewConsumer] does, and the topics that messages may name, as their
// consumers give them. It does not connect yet. It declares a topic at its first use, and chooses queues by [Topic.Route].
func NewPublisher(dial func() (*amqp.Connection, error), topics ...Topic) (*Publisher, error) {
	if dial == nil || len(topics) == 0 {
		return nil, errors.New("rabbitmq: a publisher needs dial and a topic")
	}
	p := &Publisher{dial: dial, topics: map[string]Topic{}, turn: make(chan struct{}, 1)}
	for _, topic := range topics {
		if err := topic.validate(); err != nil {
			return nil, err
		}
		if _, isRepeat := p.topics[topic.Name]; isRepeat {
			return nil, fmt.Errorf("rabbitmq: topic %q is given twice", topic.Name)
		}
		p.topics[topic.Name] = topic
	}
	return p, nil
}

// Publish is an [outbox.Publisher]. A result is nil once the broker has confirmed that the key's
// queue has the message, which is persistent. Any goroutine may call it, and calls take turns.
func (p *Publisher) Publish(ctx context.Context, messages []outbox.Message) (results []error) {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return slices.Repeat([]error{ctx.Err()}, len(messages))
	}
	for batch := range slices.Chunk(messages, maxUnconfirmed) {
		results = append(results, broker.SendApart(batch, func(some []outbox.Message) []error { return p.publish(ctx, some) }, func(err error) bool {
			return errors.Is(err, errRefused)
		})...)
	}
	return results
}

func (p *Publisher) publish(ctx context.Context, messages []outbox.Message) []error {
	if err := p.connect(ctx); err != nil {
		return slices.Repeat([]error{err}, len(messages))
	}
	// The client's calls ignore ctx, and the answers to these messages must not be mistaken for answers to later ones.
	conn := p.conn
	cut := func() { _ = conn.CloseDeadline(time.Now()) } // a broker that has stopped reading would not answer
	keep := context.AfterFunc(ctx, cut)
	defer func() {
		keep()
		if ctx.Err() != nil { // keep can win even though ctx has ended
			p.conn = nil
			go cut()
		}
	}()
	if p.channel == nil || p.channel.IsClosed() {
		var err error
		if p.channel, err = openConfirming(conn); err != nil {
			return slices.Repeat([]error{err}, len(messages))
		}
	}
	routed, failures := make([]routedMessage, len(messages)), map[string]error{}
	for i, m := range messages {
		if failures[m.Topic] == nil {
			failures[m.Topic] = p.declare(m.Topic)
		}
		routed[i].unfit = failures[m.Topic]
		if routed[i].unfit == nil {
			routed[i] = route(p.topics[m.Topic], m, conn.Config.FrameSize)
		}
	}
	results := p.channel.publish(ctx, routed)
	for i, err := range results {
		if errors.Is(err, errReturned) {
			delete(p.declared, messages[i].Topic)
		}
	}
	return results
}

func (p *Publisher) connect(ctx context.Context) (err error) {
	switch {
	case p.isClosed:
		return errors.New("rabbitmq: the publisher is closed")
	case ctx.Err() != nil:
		return ctx.Err()
	case p.conn == nil || p.conn.IsClosed():
		p.channel, p.declared = nil, map[string]bool{}
		p.conn, err = p.dial.connect(ctx)
	}
	return err
}

func (p *Publisher) declare(name string) (err error) {
	topic, isKnown := p.topics[name]
	if !isKnown { // not a permanent failure: the program's next release may know the topic
		return fmt.Errorf("rabbitmq: NewPublisher was given no topic %q", name)
	}
	if !p.declared[name] {
		err = topic.Declare(p.conn)
		p.declared[name] = err == nil
	}
	return err
}

// The headers must fit in one frame, or the connection ends, and so would each consumer's. Some
// room is left for the other properties, and for the headers that the broker or a dead letter adds.
const frameReserve = 2048

func route(topic Topic, m outbox.Message, frameSize int) routedMessage {
	const entryOverhead = 6 // two lengths and a type
	r, size := routedMessage{key: m.Key, Publishing: amqp.Publishing{Body: m.Payload, Headers: amqp.Table{}}}, len(m.Key)
	for name, value := range m.Headers {
		if len(name) > maxName {
			return routedMessage{unfit: broker.Permanent(fmt.Errorf("rabbitmq: a header's name has %d bytes, and may have %d", len(name), maxName))}
		}
		r.Headers[name], size = value, size+len(name)+len(value)+entryOverhead
	}
	var err error
	if frameSize > 0 && size > frameSize-frameReserve {
		err = fmt.Errorf("rabbitmq: the headers have %d bytes, and the connection's frame size allows %d", size, frameSize-frameReserve)
	} else if err = Stamp(m.Key, &r.Publishing, m.Pos); err == nil {
		r.queue, err = topic.Route(m.Key, &r.Publishing)
	}
	if err != nil {
		return routedMessage{unfit: broker.Permanent(err)}
	}
	return r
}

// Close ends the connection. Stop the relays first.
func (p *Publisher) Close() {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	p.isClosed = true
	if p.conn != nil {
		hangUp(p.conn)
	}
}
