package rabbitmq

import (
	"context"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reseq/reseq/adapters/internal/broker"
)

// This many returned messages can wait to be read, so at most this many are published at once.
const maxUnconfirmed = 1000

var (
	errUnconfirmed = errors.New("rabbitmq: the broker did not take the message")
	errReturned    = errors.New("rabbitmq: the message's queue does not exist")
	errRefused     = errors.New("rabbitmq: the broker refused a message")
)

// confirmingChannel publishes many messages at once, and tells what became of each.
type confirmingChannel struct {
	*amqp.Channel
	returned <-chan amqp.Return
	closed   <-chan *amqp.Error
}

// routedMessage is ready to be published, unless it is unfit.
type routedMessage struct {
	amqp.Publishing
	queue, key string
	unfit      error
}

func openConfirming(conn *amqp.Connection) (*confirmingChannel, error) {
	channel, err := conn.Channel()
	if err == nil {
		err = channel.Confirm(false)
	}
	if err != nil {
		return nil, fmt.Errorf("rabbitmq: opening a channel: %w", err)
	}
	return &confirmingChannel{channel, channel.NotifyReturn(make(chan amqp.Return, maxUnconfirmed)), channel.NotifyClose(make(chan *amqp.Error, 1))}, nil
}

func (c *confirmingChannel) publish(ctx context.Context, messages []routedMessage) []error {
	results := broker.SendAll(ctx, messages, c.start)
	// A message that reached no queue is confirmed too, after it was returned.
	returned := map[[2]string]bool{}
	for range len(c.returned) {
		r := <-c.returned
		returned[[2]string{r.RoutingKey, fmt.Sprint(r.Headers[KeyHeader])}] = true
	}
	cause := c.closedBy(ctx)
	for i, m := range messages {
		switch {
		case m.unfit != nil:
		case returned[[2]string{m.queue, m.key}]:
			results[i] = fmt.Errorf("%w: %q", errReturned, m.queue)
		case results[i] != nil && cause != nil:
			results[i] = cause
		}
	}
	return results
}

func (c *confirmingChannel) start(m routedMessage, report func(error)) {
	if m.unfit != nil {
		report(m.unfit)
		return
	}
	const mandatory = true
	confirmation, err := c.PublishWithDeferredConfirm("", m.queue, mandatory, false, m.Publishing)
	if err != nil {
		report(err)
		return
	}
	go func() {
		if confirmation.Wait() {
			report(nil)
		} else {
			report(errUnconfirmed)
		}
	}()
}

// closedBy returns the reason, if the broker or the network has closed the channel.
func (c *confirmingChannel) closedBy(ctx context.Context) error {
	if !c.IsClosed() {
		return nil
	}
	select {
	case reply := <-c.closed:
		if reply == nil {
			return nil
		} else if reply.Server && reply.Code == amqp.PreconditionFailed { // as for a message that is too large
			return fmt.Errorf("%w: %w", errRefused, reply)
		}
		return reply
	case <-ctx.Done():
		return nil
	}
}
