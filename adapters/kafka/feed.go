package kafka

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reseq/reseq/engine/consumer"
)

// A partition is paused while more than this many fetched records find no room.
const pauseAbove = 4096

// feed pushes one partition's records, so that a full one holds up no other.
type feed struct {
	assignment *consumer.Assignment[*kgo.Record]
	next       int64  // the offset after the last fetched; only polls use it
	committed  string // the offset and metadata of the last commit; under Consumer.committing

	lock    sync.Mutex
	fetched []*kgo.Record
	pushing bool
	paused  bool
}

func (c *Consumer) deliver(partition consumer.Partition, records []*kgo.Record) {
	f, err := c.feedOf(partition, records[0].Offset)
	if err == nil && records[0].Offset < f.next { // the log was truncated, so these offsets are other records
		c.config.Logger.Warn("kafka: the offsets went back", "topic", partition.Topic, "partition", partition.Number, "from", f.next, "to", records[0].Offset)
		_ = c.release([]consumer.Partition{partition}, false) // only a commit can fail
		f, err = c.feedOf(partition, records[0].Offset)
	}
	if err != nil {
		c.stop(err)
		return
	}
	f.next = records[len(records)-1].Offset + 1
	f.lock.Lock()
	defer f.lock.Unlock()
	f.fetched = append(f.fetched, records...)
	if c.pause(f, len(f.fetched) > pauseAbove); !f.pushing {
		f.pushing = true
		go c.push(f)
	}
}

func (c *Consumer) feedOf(partition consumer.Partition, first int64) (*feed, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.feeds[partition] == nil {
		inherited := c.owned[partition]
		if first < inherited.Offset { // a replay, or a truncated log whose offsets are other records now
			inherited.Done = nil
		}
		assignment, err := c.core.Assign(partition, inherited.Done)
		if err != nil {
			return nil, err
		}
		c.feeds[partition], c.owned[partition] = &feed{assignment: assignment}, consumer.Commit{}
	}
	return c.feeds[partition], nil
}

func (c *Consumer) push(f *feed) {
	var messages []Message
	for records := c.take(f); len(records) > 0; records = c.take(f) {
		messages = messages[:0]
		for _, record := range records {
			messages = append(messages, c.reader.Message(record.Offset, record))
		}
		clear(records)
		if _, err := c.core.Push(context.Background(), f.assignment, messages...); err != nil { // a revoke ends the wait
			if !errors.Is(err, consumer.ErrRevoked) && !errors.Is(err, consumer.ErrClosed) {
				c.stop(err)
			}
			return // still pushing, so that nothing later is pushed past these
		}
	}
}

func (c *Consumer) take(f *feed) (records []*kgo.Record) {
	const atOnce = 512
	f.lock.Lock()
	defer f.lock.Unlock()
	n := min(len(f.fetched), atOnce)
	records, f.fetched, f.pushing = f.fetched[:n], f.fetched[n:], n > 0
	c.pause(f, f.paused && len(f.fetched) > pauseAbove/2)
	return records
}

func (c *Consumer) pause(f *feed, paused bool) {
	if f.paused == paused {
		return
	}
	p := f.assignment.Partition()
	if f.paused = paused; paused {
		c.client.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Number}})
	} else {
		c.client.ResumeFetchPartitions(map[string][]int32{p.Topic: {p.Number}})
	}
}

// discard resumes the partition, because a pause would outlast its return.
func (c *Consumer) discard(f *feed) {
	f.lock.Lock()
	defer f.lock.Unlock()
	f.fetched = nil
	c.pause(f, false)
}
