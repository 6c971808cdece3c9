package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reseq/reseq/engine/consumer"
)

func listOf(topics map[string][]int32) (partitions []consumer.Partition) {
	for topic, numbers := range topics {
		for _, number := range numbers {
			partitions = append(partitions, consumer.Partition{Topic: topic, Number: number})
		}
	}
	return partitions
}

func (c *Consumer) assigned(ctx context.Context, client *kgo.Client, topics map[string][]int32) {
	c.lock.Lock()
	c.member, _ = client.GroupMetadata()
	for _, partition := range listOf(topics) {
		c.owned[partition] = consumer.Commit{}
	}
	counts := map[string]int{}
	for partition := range c.owned {
		counts[partition.Topic]++
	}
	c.lock.Unlock()
	if reorder := c.config.Reorder; reorder != nil && reorder.SoleConsumer && len(counts) > 0 {
		if err := checkOwnsAll(ctx, client, counts); err != nil {
			c.stop(err)
		}
	}
}

// checkOwnsAll refuses only what is known: a failed request shows nothing.
func checkOwnsAll(ctx context.Context, client *kgo.Client, counts map[string]int) error {
	request := kmsg.NewPtrMetadataRequest()
	for topic := range counts {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	if response, err := request.RequestWith(ctx, client); err == nil {
		for _, t := range response.Topics {
			if t.Topic != nil && counts[*t.Topic] < len(t.Partitions) {
				return fmt.Errorf("kafka: Reorder.SoleConsumer is set, but this process has %d of the %d partitions of %q", counts[*t.Topic], len(t.Partitions), *t.Topic)
			}
		}
	}
	return nil
}

func (c *Consumer) offsetsFetched(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			partition := consumer.Partition{Topic: topic.Topic, Number: p.Partition}
			if _, owned := c.owned[partition]; owned && p.Metadata != nil {
				c.owned[partition] = consumer.Commit{Offset: p.Offset, Done: decodeDone(p.Offset, *p.Metadata)}
			}
		}
	}
	return nil
}

// isMember is false from when the client rejoins under a new id until its next assignment. If a commit
// or a join finds that the group has expelled it, the client does so, and reports what it lost as revoked.
func (c *Consumer) isMember(id string) bool {
	c.lock.Lock()
	defer c.lock.Unlock()
	return id == c.member
}

func (c *Consumer) revoked(_ context.Context, client *kgo.Client, topics map[string][]int32) {
	id, _ := client.GroupMetadata()
	if err := c.release(c.disown(topics), c.isMember(id)); err != nil {
		c.config.Logger.Warn("kafka: the last commit failed, so the next owner repeats some messages", "error", err)
	}
}

// lost neither waits nor commits: another member may have the partitions already.
func (c *Consumer) lost(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
	_ = c.release(c.disown(topics), false) // only a commit can fail
}

func (c *Consumer) disown(topics map[string][]int32) []consumer.Partition {
	c.lock.Lock()
	defer c.lock.Unlock()
	partitions := listOf(topics)
	for _, partition := range partitions {
		delete(c.owned, partition)
	}
	return partitions
}

func (c *Consumer) allFed() []consumer.Partition {
	c.lock.Lock()
	defer c.lock.Unlock()
	return slices.Collect(maps.Keys(c.feeds))
}

// release ends the work on some partitions. If they are still this member's, it drains and commits them.
func (c *Consumer) release(partitions []consumer.Partition, stillOwned bool) error {
	var assignments []*consumer.Assignment[*kgo.Record]
	c.lock.Lock()
	feeds := map[consumer.Partition]*feed{}
	for _, partition := range partitions {
		if f := c.feeds[partition]; f != nil {
			feeds[partition], assignments = f, append(assignments, f.assignment)
			c.discard(f)
		}
	}
	c.lock.Unlock()

	draining, cancel := context.WithTimeout(context.Background(), c.config.DrainTimeout)
	defer cancel()
	if !stillOwned {
		cancel()
	}
	final := c.core.Revoke(draining, assignments...)

	c.committing.Lock()
	defer c.committing.Unlock()
	c.lock.Lock()
	// A shutdown and a rebalance may both be here. The first to come commits.
	maps.DeleteFunc(final, func(partition consumer.Partition, _ consumer.Commit) bool {
		return c.feeds[partition] != feeds[partition]
	})
	maps.DeleteFunc(c.feeds, func(partition consumer.Partition, f *feed) bool { return feeds[partition] == f })
	c.lock.Unlock()
	if !stillOwned {
		return nil
	}
	return c.commit(context.Background(), final, feeds)
}
