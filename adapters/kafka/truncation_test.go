package kafka_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reseq/reseq/adapters/kafka"
	"github.com/reseq/reseq/engine/consumer"
)

func TestRangesBeyondATruncatedLogSkipNothing(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1)
	topic.commit(2, "reseq1:AgEC") // 3 and 4 were finished, in a log that is gone
	topic.produce(records("a1")...)
	m := topic.join(kafka.Config{CommitInterval: 10 * time.Millisecond}, succeed)
	eventually(t, "the reset", func() bool { return len(m.values()) == 1 })
	topic.produce(records("a2 a3 a4 a5 a6")...)
	eventually(t, "the commit", func() bool { return topic.committed() == 6 })
	if got := m.values(); len(got) != 6 {
		t.Errorf("got %v", got)
	}
}

func TestRangesBeyondTheEndOfTheLogSkipNothing(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1)
	topic.produce(records("a0 a1 a2")...)
	topic.commit(2, "reseq1:AgEC")
	m := topic.join(kafka.Config{CommitInterval: 10 * time.Millisecond}, succeed)
	eventually(t, "a start", func() bool { return len(m.values()) == 1 })
	topic.produce(records("a3 a4 a5")...)
	eventually(t, "the commit", func() bool { return topic.committed() == 6 })
	if got := m.values(); !slices.Equal(got, []string{"a2", "a3", "a4", "a5"}) {
		t.Errorf("got %v", got)
	}
}

// Release 98c1b64 committed no leader epoch.
func TestRangesWithNoEpochAreKept(t *testing.T) {
	t.Parallel()
	topic := newTopic(t, 1)
	topic.produce(records("a0 a1 a2 a3 a4 a5")...)
	topic.commit(2, "reseq1:AgEC")
	m := topic.join(kafka.Config{CommitInterval: 10 * time.Millisecond}, succeed)
	eventually(t, "the commit", func() bool { return topic.committed() == 6 })
	if got := m.values(); !slices.Equal(got, []string{"a2", "a5"}) {
		t.Errorf("got %v", got)
	}
}

// electUncleanly starts a new leader epoch, and tells the next client that asks that the old one ended at the offset.
func electUncleanly(cluster *kfake.Cluster, end int64) {
	cluster.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(request kmsg.Request) (kmsg.Response, error, bool) { //nolint:staticcheck // kfake's signature
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: end}}}}
		return response, nil, true
	})
	cluster.ShufflePartitionLeaders()
}

func TestTruncationKeepsTheBacklogBelowIt(t *testing.T) {
	t.Parallel()
	topic, cluster := newFakeTopic(t)
	topic.produce(records("b0 a1 b2 a3 a4 a5 b6 a7")...)
	var mended atomic.Bool
	config := kafka.Config{Config: consumer.Config{Attempts: 1 << 30, MaxBackoff: 10 * time.Millisecond}, CommitInterval: 10 * time.Millisecond}
	m := topic.join(config, func(_ context.Context, m kafka.Message) error {
		if m.Key == "a" && !mended.Load() {
			return errors.New("down")
		}
		return nil
	}, kgo.MetadataMinAge(10*time.Millisecond))
	eventually(t, "the healthy key", func() bool { return m.Stats().Handled == 3 })
	electUncleanly(cluster, 5) // the records from there on stand for new ones
	eventually(t, "the new record of the healthy key", func() bool { return m.Stats().Handled == 4 })
	mended.Store(true)
	eventually(t, "the commit", func() bool { return topic.committed() == 8 })
	if got := strings.Join(m.values(), " "); got != "b0 b2 b6 b6 a1 a3 a4 a5 a7" {
		t.Errorf("got %v", got)
	}
}

func TestTruncationBelowTheCommitIsFoundAtTheStart(t *testing.T) {
	t.Parallel()
	topic, cluster := newFakeTopic(t)
	topic.produce(records("b0 b1 a2 b3")...)
	first := topic.join(kafka.Config{Config: forEver}, failOn("a2", nil))
	eventually(t, "the healthy key", func() bool { return len(first.values()) == 3 })
	if err := first.stop(); err != nil {
		t.Fatal(err)
	}
	electUncleanly(cluster, 1)
	second := topic.join(kafka.Config{Config: consumer.Config{Order: consumer.ByPartition}, CommitInterval: 10 * time.Millisecond}, succeed)
	eventually(t, "the commit", func() bool { return topic.committed() == 4 })
	if got := strings.Join(second.values(), " "); got != "b1 a2 b3" {
		t.Errorf("got %v", got)
	}
}

func TestRangesSkipNothingInALogThatHasGrownBack(t *testing.T) {
	t.Parallel()
	topic, cluster := newFakeTopic(t)
	topic.produce(records("a0 a1 a2 a3")...)
	cluster.ShufflePartitionLeaders()
	topic.produce(records("a4 a5")...)
	topic.commitInEpoch(0, 2, "reseq1:AgEC") // 3 and 4 were finished, but 4 is now of epoch 1
	m := topic.join(kafka.Config{CommitInterval: 10 * time.Millisecond}, succeed)
	eventually(t, "the commit", func() bool { return topic.committed() == 6 })
	if got := strings.Join(m.values(), " "); got != "a2 a4 a5" || topic.stored().LeaderEpoch != 1 {
		t.Errorf("got %v, epoch %d", got, topic.stored().LeaderEpoch)
	}
}

func TestCleanElectionRepeatsNothing(t *testing.T) {
	t.Parallel()
	topic, cluster := newFakeTopic(t)
	topic.produce(records("a0 b1")...)
	cluster.ShufflePartitionLeaders()
	topic.produce(records("b2 b3")...)
	first := topic.join(kafka.Config{Config: forEver}, failOn("a0", nil))
	eventually(t, "the healthy key", func() bool { return len(first.values()) == 3 })
	if err := first.stop(); err != nil {
		t.Fatal(err)
	}
	cluster.ShufflePartitionLeaders()
	topic.produce(records("a4")...)
	second := topic.join(kafka.Config{CommitInterval: 10 * time.Millisecond}, succeed)
	eventually(t, "the commit", func() bool { return topic.committed() == 5 })
	if got := strings.Join(second.values(), " "); got != "a0 a4" {
		t.Errorf("got %v", got)
	}
}
