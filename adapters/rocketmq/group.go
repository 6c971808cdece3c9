package rocketmq

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	mq "github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/reseq/reseq/engine/consumer"
)

// retryPrefix marks the topic that the client consumes for its group, beside the one that is named.
const retryPrefix = "%RETRY%"

// offsetStore is the client's, which it also sends to the broker by itself.
type offsetStore struct {
	read    func(primitive.MessageQueue) (offset int64, held bool)
	persist func() error
}

func (c *Consumer) queueOf(id *primitive.MessageQueue) *queue {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.owned[*id]
}

// rebalance is the client's strategy, and so the only notice of a revoke. The client holds its locks until it returns.
func (c *Consumer) rebalance(group, member string, all []*primitive.MessageQueue, members []string) []*primitive.MessageQueue {
	c.handover.Lock()
	defer c.handover.Unlock()
	if c.left || len(all) == 0 {
		return nil
	}
	topic, share := all[0].Topic, mq.AllocateByAveragely(group, member, all, members)
	if reorder := c.config.Reorder; reorder != nil && reorder.SoleConsumer && len(members) > 1 {
		c.stop(fmt.Errorf("rocketmq: Reorder.SoleConsumer is set, but group %q has %d members", group, len(members)))
		share = slices.DeleteFunc(slices.Clone(all), func(id *primitive.MessageQueue) bool { return c.queueOf(id) == nil })
	}
	if !slices.EqualFunc(share, c.shares[topic], func(a, b *primitive.MessageQueue) bool { return *a == *b }) {
		c.shares[topic] = share
		if !strings.HasPrefix(topic, retryPrefix) {
			c.config.Logger.Info("rocketmq: the group has changed this member's queues", "topic", topic, "queues", len(share), "members", len(members))
		}
	}
	if err := c.release(func(id primitive.MessageQueue) bool {
		return id.Topic == topic && !slices.ContainsFunc(share, func(kept *primitive.MessageQueue) bool { return *kept == id })
	}); err != nil {
		c.config.Logger.Warn("rocketmq: the last commit failed, so the next owner repeats some messages", "error", err)
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	for _, id := range share {
		if c.owned[*id] == nil {
			c.owned[*id] = newQueue(c, c.partitionOf(id))
		}
	}
	return share
}

// partitionOf tells brokers apart, as each numbers its queues from 0.
func (c *Consumer) partitionOf(id *primitive.MessageQueue) consumer.Partition {
	if !slices.Contains(c.brokers, id.BrokerName) {
		c.brokers = append(c.brokers, id.BrokerName)
	}
	return consumer.Partition{Topic: id.Topic, Number: int32(slices.Index(c.brokers, id.BrokerName)<<16 + id.QueueId)}
}

// release drains and commits the queues that are chosen.
func (c *Consumer) release(chosen func(primitive.MessageQueue) bool) (err error) {
	c.lock.Lock()
	queues := maps.Clone(c.owned)
	c.lock.Unlock()
	maps.DeleteFunc(queues, func(id primitive.MessageQueue, _ *queue) bool { return !chosen(id) })
	if len(queues) == 0 {
		return nil
	}
	var group sync.WaitGroup
	for id, q := range queues {
		group.Go(func() {
			behind := c.offsets.catchUp(id, q.retire())
			c.lock.Lock()
			defer c.lock.Unlock()
			delete(c.owned, id)
			err = errors.Join(err, behind)
		})
	}
	group.Wait()
	// The client would unlock before it commits, and on dropping one queue it forgets the offsets of all others.
	return errors.Join(err, c.offsets.commit())
}

// commit sends the offsets twice. The broker confirms none, and a group's first ones can overwrite
// each other, as its ConsumerOffsetManager makes their table with no lock.
func (s offsetStore) commit() error {
	if err := s.persist(); err != nil {
		return err
	}
	time.Sleep(200 * time.Millisecond)
	return s.persist()
}

// catchUp waits for the client to call back for all that is finished below the offset.
func (s offsetStore) catchUp(id primitive.MessageQueue, offset int64) error {
	for deadline := time.Now().Add(longestCall); offset > 0; time.Sleep(5 * time.Millisecond) {
		stored, held := s.read(id)
		if !held || stored >= offset {
			break
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("rocketmq: queue %d of %q on %q is finished up to %d, but committed up to %d", id.QueueId, id.Topic, id.BrokerName, offset, stored)
		}
	}
	return nil
}
