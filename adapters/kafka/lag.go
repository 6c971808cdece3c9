package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reseq/reseq/engine/consumer"
)

const lagInterval, lagTimeout = time.Second, 5 * time.Second

// Stats returns the consumer's stats. A partition's Lag counts offsets up to its high
// watermark, which is read with each fetch and once a second. Stats itself asks no broker.
func (c *Consumer) Stats() consumer.Stats {
	stats := c.core.Stats()
	partitions := map[consumer.Partition]consumer.PartitionStats{}
	for _, p := range stats.Partitions {
		partitions[p.Partition] = p
	}
	c.lock.Lock()
	for partition, claim := range c.owned {
		p, isFed := partitions[partition]
		if !isFed || p.Offset == unknown {
			p = consumer.PartitionStats{Partition: partition, Offset: claim.start.Offset}
		}
		p.Lag = claim.lagFrom(p.Offset)
		partitions[partition] = p
	}
	c.lock.Unlock()
	stats.Partitions = slices.SortedFunc(maps.Values(partitions), func(a, b consumer.PartitionStats) int {
		return cmp.Or(cmp.Compare(a.Partition.Topic, b.Partition.Topic), cmp.Compare(a.Partition.Number, b.Partition.Number))
	})
	return stats
}

func (c *claim) lagFrom(offset int64) int64 {
	switch {
	case c.end == 0:
		return 0
	case c.end == unknown || offset == unknown:
		return unknown
	}
	return max(c.end-offset, 0)
}

// watchEnds keeps the lag up to date for paused and idle partitions, for which no fetch returns a high watermark.
func (c *Consumer) watchEnds(ctx context.Context) {
	for ticks := time.Tick(lagInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			c.readEnds(ctx)
		}
	}
}

// readEnds leaves the end unknown where the broker does not answer.
func (c *Consumer) readEnds(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lagTimeout)
	defer cancel()
	partitions, request := c.allOwned(), kmsg.NewPtrListOffsetsRequest()
	if len(partitions) == 0 {
		return
	}
	for topic, numbers := range byTopic(partitions) {
		asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
		for _, number := range numbers {
			const latest = -1
			asked.Partitions = append(asked.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: number, CurrentLeaderEpoch: unknown, Timestamp: latest})
		}
		request.Topics = append(request.Topics, asked)
	}
	ends := map[consumer.Partition]int64{}
	for _, partition := range partitions {
		ends[partition] = unknown
	}
	for _, shard := range c.client.RequestSharded(ctx, request) {
		if shard.Err != nil {
			continue
		}
		for _, topic := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode == 0 {
					ends[consumer.Partition{Topic: topic.Topic, Number: p.Partition}] = p.Offset
				}
			}
		}
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	for partition, end := range ends {
		if claim := c.owned[partition]; claim != nil {
			claim.end = end
		}
	}
}
