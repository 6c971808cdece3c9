package rabbitmq

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Topic is a set of durable queues, each with a single active consumer.
type Topic struct {
	Name string
	// Queues is how many share the keys. They are Name.0, Name.1 and so on, behind a consistent-hash
	// exchange called Name. Zero stands for one queue called Name, and no exchange.
	// That exchange may move keys between queues when the broker restarts; [Topic.Route] does not.
	Queues int
	// Args are the arguments of each queue, and must match those of a queue that exists. Single active consumer is
	// added. Nil stands for a quorum queue whose delivery limit is too high to be reached.
	Args amqp.Table
}

const (
	maxName   = 255  // bytes of a name or a routing key
	maxQueues = 1000 // each takes a channel, and a connection has 2,047 by default
)

var errResized = errors.New("it exists with another number of queues, and a change would move keys between them")

// Declare creates what is missing. A consumer does so too, but a producer must
// not publish until its own call has returned: each new binding moves keys.
func (t Topic) Declare(conn *amqp.Connection) error {
	if err := t.validate(); err != nil {
		return err
	}
	if err := t.declare(conn); err != nil {
		return fmt.Errorf("rabbitmq: declaring %q: %w", t.Name, err)
	}
	return nil
}

func (t Topic) declare(conn *amqp.Connection) error {
	if err := t.checkSize(conn); err != nil {
		return err
	}
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	defer func() { _ = channel.Close() }() // each call has had its answer
	var queues []string
	for number := max(t.Queues, 1) - 1; number >= 0; number-- {
		// The broker refuses this for a queue that exists without a single active consumer.
		if _, err := channel.QueueDeclare(t.queue(number), true, false, false, false, t.args()); err != nil {
			return err
		}
		queues = append(queues, t.queue(number))
	}
	if t.Queues == 0 {
		return nil
	}
	if err := channel.ExchangeDeclare(t.Name, "x-consistent-hash", true, false, false, false, nil); err != nil {
		return err
	}
	for _, queue := range queues {
		const weight = "1"
		if err := channel.QueueBind(queue, weight, t.Name, false, nil); err != nil {
			return err
		}
	}
	return nil
}

// checkSize relies on queue 0 being declared last, so another process may be halfway through.
func (t Topic) checkSize(conn *amqp.Connection) error {
	if t.Queues == 0 {
		return nil
	}
	hasFirst, err := exists(conn, t.queue(0))
	if !hasFirst {
		return err
	}
	hasLast, lastErr := exists(conn, t.queue(t.Queues-1))
	hasMore, moreErr := exists(conn, t.queue(t.Queues))
	if err = errors.Join(lastErr, moreErr); err == nil && (!hasLast || hasMore) {
		return errResized
	}
	return err
}

// exists takes a channel of its own, because the broker says no by closing it.
func exists(conn *amqp.Connection, queue string) (bool, error) {
	channel, err := conn.Channel()
	if err != nil {
		return false, err
	}
	if _, err = channel.QueueDeclarePassive(queue, true, false, false, false, nil); err == nil {
		return true, channel.Close()
	}
	// A queue whose node is down gives the same code, with a different text.
	if reply, ok := errors.AsType[*amqp.Error](err); ok && strings.HasPrefix(reply.Reason, "NOT_FOUND - no queue") {
		return false, nil
	}
	return false, err
}

func (t Topic) queue(number int) string {
	if t.Queues == 0 {
		return t.Name
	}
	return fmt.Sprint(t.Name, ".", number)
}

func (t Topic) args() amqp.Table {
	args := maps.Clone(t.Args)
	if args == nil {
		// Each change of consumer counts as a delivery of every prefetched message.
		// Since RabbitMQ 4, the default limit drops a message after 20.
		args = amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, "x-delivery-limit": int32(math.MaxInt32)}
	}
	args[amqp.SingleActiveConsumerArg] = true
	return args
}

func (t Topic) warnOfReplacedArgs(logger *slog.Logger) {
	const text = "rabbitmq: the consumer overrides an argument of Topic.Args, which could break the order"
	if single, has := t.Args[amqp.SingleActiveConsumerArg]; has && single != true {
		logger.Warn(text, "argument", amqp.SingleActiveConsumerArg)
	}
	if t.Args[amqp.ConsumerTimeoutArg] != nil {
		logger.Warn(text, "argument", amqp.ConsumerTimeoutArg)
	}
}

func (t Topic) validate() error {
	switch {
	case t.Name == "" || len(t.queue(t.Queues)) > maxName:
		return fmt.Errorf("rabbitmq: Topic.Name is empty, or gives a queue a name of over %d bytes", maxName)
	case t.Queues < 0 || t.Queues > maxQueues:
		return fmt.Errorf("rabbitmq: Topic.Queues is %d; use 0 to %d", t.Queues, maxQueues)
	case t.Args[amqp.QueueTypeArg] == amqp.QueueTypeStream:
		return errors.New("rabbitmq: Topic.Args asks for a stream, where an acknowledgement records no progress")
	}
	if err := t.Args.Validate(); err != nil {
		return fmt.Errorf("rabbitmq: Topic.Args: %w", err)
	}
	return nil
}

// share checks the topic and some of its queues' numbers. None stands for all.
func (t Topic) share(numbers []int) ([]int, error) {
	if err := t.validate(); err != nil {
		return nil, err
	}
	count := max(t.Queues, 1)
	for i, number := range numbers {
		if number < 0 || number >= count || slices.Contains(numbers[:i], number) {
			return nil, fmt.Errorf("rabbitmq: Config.Share is %v; use numbers from 0 to %d, each once", numbers, count-1)
		}
	}
	if len(numbers) > 0 {
		return slices.Clone(numbers), nil
	}
	all := make([]int, count)
	for number := range all {
		all[number] = number
	}
	return all, nil
}
