package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reseq/reseq/engine/consumer"
)

// subscription is one queue on a channel of its own.
type subscription struct {
	number     int
	channel    *amqp.Channel
	deliveries <-chan amqp.Delivery
	closed     <-chan *amqp.Error
	cancelled  <-chan string
}

func (c *Consumer) subscribe(conn *amqp.Connection, number int) (s subscription, err error) {
	if s.channel, err = conn.Channel(); err != nil {
		return s, err
	}
	s.number, s.closed, s.cancelled = number, s.channel.NotifyClose(make(chan *amqp.Error, 1)), s.channel.NotifyCancel(make(chan string, 1))
	if err = s.channel.Qos(c.prefetch, 0, false); err == nil {
		s.deliveries, err = s.channel.Consume(c.topic.queue(number), "", false, false, false, false, nil)
	}
	return s, err
}

// awaitLoss returns once the broker may have given the queue to another consumer.
func (s subscription) awaitLoss() error {
	if _, isCancelled := <-s.cancelled; isCancelled {
		return errors.New("the broker cancelled the consumer")
	}
	if err := <-s.closed; err != nil {
		return err
	}
	return amqp.ErrClosed
}

// feed pushes a queue's deliveries until ctx ends, and drains them, or until the queue is lost.
//
// It never cancels the consumer: the next one would become active at once, and overtake what is
// unacknowledged here. Closing the channel puts that back and hands the queue over in one step.
func (c *Consumer) feed(ctx context.Context, s subscription) error {
	assignment, err := c.core.Assign(consumer.Partition{Topic: c.topic.Name, Number: int32(s.number)}, nil)
	if err != nil {
		return err
	}
	owned, lose := context.WithCancelCause(context.Background())
	var group sync.WaitGroup
	group.Go(func() { lose(s.awaitLoss()) })
	group.Go(func() {
		for delivery := range s.deliveries {
			delivery.Acknowledger = receipt{s.channel}
			if _, err := c.core.Push(owned, assignment, c.reader.Message(int64(delivery.DeliveryTag), delivery)); err != nil {
				return // the queue is lost or revoked, or the consumer has stopped
			}
		}
	})
	select {
	case <-ctx.Done():
	case <-owned.Done():
		err = fmt.Errorf("rabbitmq: lost %q: %w", c.topic.queue(s.number), context.Cause(owned))
	}
	draining, cancel := context.WithTimeout(owned, c.config.DrainTimeout)
	defer cancel()
	if final := c.core.Revoke(draining, assignment); len(final) > 0 && owned.Err() == nil {
		s.flush(c.topic.queue(s.number))
	}
	_ = s.channel.Close() // if that fails, the broker delivers again
	group.Wait()
	return err
}

// flush gets the acknowledgements to the queue. The broker's end of a channel holds them back while a
// quorum queue is behind, and drops them when it closes. Subscribing goes through that queue's log: the
// first time lets it catch up, and the second follows what was held back. Neither consumer becomes active.
func (s subscription) flush(queue string) {
	for range 2 {
		_, _ = s.channel.Consume(queue, "", false, false, false, false, nil) // if that fails, some messages repeat
	}
}

// receipt ties a delivery to its channel, and keeps a handler from settling it.
type receipt struct{ channel *amqp.Channel }

var errSettled = errors.New("rabbitmq: the consumer acknowledges; return nil or an error from the handler")

func (receipt) Ack(uint64, bool) error        { return errSettled }
func (receipt) Nack(uint64, bool, bool) error { return errSettled }
func (receipt) Reject(uint64, bool) error     { return errSettled }

func acknowledge(m Message) {
	_ = m.Value.Acknowledger.(receipt).channel.Ack(m.Value.DeliveryTag, false) // only a lost channel fails, and awaitLoss reports that
}
