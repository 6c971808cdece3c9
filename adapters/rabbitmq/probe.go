package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A node that is cut off from a quorum queue's leader sends no cancel, though the leader activates another consumer.
// It only answers that the queue has no consumers. A busy leader can cause that answer too, so it takes several.
const (
	probeInterval = time.Second
	mostMisses    = 10
)

var errCutOff = errors.New("the broker counts no consumer of it, so this node may be cut off from the queue's leader")

// probe asks for each queue's counts until ctx ends or a queue is lost. It has its own
// channel, as the client would mix up the answers to two goroutines' calls.
func (c *Consumer) probe(ctx context.Context, channel *amqp.Channel, subscriptions []*subscription) {
	misses := make([]int, len(subscriptions))
	for ticks := time.Tick(probeInterval); ctx.Err() == nil; <-ticks {
		for i, s := range subscriptions {
			queue, err := channel.QueueDeclarePassive(c.topic.queue(s.number), true, false, false, false, nil)
			if err != nil {
				s.lose(fmt.Errorf("asking for its counts: %w", err))
				return
			}
			if queue.Consumers > 0 {
				misses[i] = 0
				s.ready.Store(int64(queue.Messages))
				continue
			}
			s.ready.Store(-1)
			misses[i]++
			if misses[i] == mostMisses {
				s.lose(errCutOff)
				return
			}
		}
	}
}

// lag counts the messages that are unacknowledged here, and those that were ready at the last probe.
func (s *subscription) lag() int64 {
	ready := s.ready.Load()
	if ready < 0 {
		return -1
	}
	return ready + s.unacknowledged.Load()
}
