package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	client "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

// Producer sends all of a sharding key to one queue. Any goroutine may use it.
type Producer struct{ client client.Producer }

// NewProducer takes your client options, which must name a name server. It sets the queue selector and the instance name.
func NewProducer(options ...producer.Option) (*Producer, error) {
	p, err := client.NewProducer(slices.Concat(options, []producer.Option{
		producer.WithQueueSelector(&selector{queues: map[string][]*primitive.MessageQueue{}}),
		producer.WithInstanceName(newInstanceName()), withoutDefaultResolver(producer.WithNsResolver),
	})...)
	if err == nil {
		err = p.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("rocketmq: %w", err)
	}
	return &Producer{p}, nil
}

// Send returns nil once the broker has stored the message. Send a key's next one only then.
// After an error the message may be stored all the same.
func (p *Producer) Send(ctx context.Context, message *primitive.Message) error {
	if err := checkKey(message); err != nil {
		return err
	}
	if len(message.Body) == 0 {
		return errors.New("rocketmq: the message has no body, which the broker requires")
	}
	return p.send(ctx, message)
}

func (p *Producer) send(ctx context.Context, message *primitive.Message) error {
	topic := message.Topic
	result, err := p.client.SendSync(ctx, message)
	message.Topic = topic // the client puts its namespace in front, and would again at another attempt
	if err != nil {
		return fmt.Errorf("rocketmq: sending to %q: %w", topic, err)
	}
	if result.Status != primitive.SendOK {
		return fmt.Errorf("rocketmq: sending to %q: the broker could not flush or replicate the message (status %d)", topic, result.Status)
	}
	return nil
}

// Close ends the producer's connections.
func (p *Producer) Close() error { return p.client.Shutdown() }

// selector hashes as the client's own does, but over the most queues that it has seen of
// a topic. A broker that is down leaves the list, and that would move most keys.
type selector struct {
	lock   sync.Mutex
	queues map[string][]*primitive.MessageQueue
}

var byHash = producer.NewHashQueueSelector()

func (s *selector) Select(message *primitive.Message, queues []*primitive.MessageQueue, lastBroker string) *primitive.MessageQueue {
	s.lock.Lock()
	defer s.lock.Unlock()
	if len(queues) > len(s.queues[message.Topic]) {
		s.queues[message.Topic] = queues
	}
	return byHash.Select(message, s.queues[message.Topic], lastBroker)
}
