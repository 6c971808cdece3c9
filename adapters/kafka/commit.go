package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reseq/reseq/engine/consumer"
)

const commitTimeout = 10 * time.Second

var errExpelled = errors.New("the group has expelled this member, so another may have its partitions")

func (c *Consumer) commitRegularly(ctx context.Context) {
	for ticks := time.Tick(c.config.CommitInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		// A commit that is cancelled in flight could still land, after the final one.
		if err := c.commitProgress(context.WithoutCancel(ctx)); err != nil {
			c.config.Logger.Warn("kafka: commit failed, and will be tried again", "error", err)
		}
	}
}

func (c *Consumer) commitProgress(ctx context.Context) error {
	c.committing.Lock()
	defer c.committing.Unlock()
	c.lock.Lock()
	feeds := maps.Clone(c.feeds)
	maps.DeleteFunc(feeds, func(partition consumer.Partition, _ *feed) bool {
		_, owned := c.owned[partition]
		return !owned
	})
	c.lock.Unlock()
	commits := map[consumer.Partition]consumer.Commit{}
	for partition, f := range feeds {
		if commit, ok := c.core.CommitPoint(f.assignment); ok {
			commits[partition] = commit
		}
	}
	return c.commit(ctx, commits, feeds)
}

// commit tries again with less metadata while the broker finds it too large.
func (c *Consumer) commit(ctx context.Context, commits map[consumer.Partition]consumer.Commit, feeds map[consumer.Partition]*feed) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	for {
		err := c.commitOnce(ctx, commits, feeds)
		if !errors.Is(err, kerr.OffsetMetadataTooLarge) || c.metadataSize == 0 {
			return err
		}
		c.metadataSize /= 2
	}
}

func (c *Consumer) commitOnce(ctx context.Context, commits map[consumer.Partition]consumer.Commit, feeds map[consumer.Partition]*feed) (failed error) {
	offsets, metadata := map[string]map[int32]kgo.EpochOffset{}, map[consumer.Partition]string{}
	state := func(p consumer.Partition) string { return fmt.Sprint(commits[p].Offset, " ", metadata[p]) }
	for p, commit := range commits {
		if metadata[p] = encodeDone(commit, c.metadataSize); feeds[p].committed == state(p) {
			continue
		}
		if offsets[p.Topic] == nil {
			offsets[p.Topic] = map[int32]kgo.EpochOffset{}
		}
		offsets[p.Topic][p.Number] = kgo.EpochOffset{Epoch: -1, Offset: commit.Offset}
	}
	if len(offsets) == 0 {
		return nil
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		if !c.isMember(request.MemberID) {
			return errExpelled
		}
		for _, topic := range request.Topics {
			for i, p := range topic.Partitions {
				topic.Partitions[i].Metadata = new(metadata[consumer.Partition{Topic: topic.Topic, Number: p.Partition}])
			}
		}
		return nil
	})
	c.client.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
		if failed = err; err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				failed = errors.Join(failed, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	})
	if failed != nil {
		return fmt.Errorf("kafka: commit: %w", failed)
	}
	for p := range commits {
		feeds[p].committed = state(p)
	}
	return nil
}
