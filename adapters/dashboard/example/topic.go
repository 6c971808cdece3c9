package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/reseq/reseq/engine/consumer"
)

const (
	partitions       = 3
	keysPerPartition = 10
)

// topic takes the place of a broker and its adapter, so that the example needs no server.
type topic struct {
	ends [partitions]atomic.Int64 // each partition's next offset
}

// feed makes up a partition's messages, and pushes them.
func (t *topic) feed(ctx context.Context, c *consumer.Consumer[order], number int32) error {
	assignment, err := c.Assign(consumer.Partition{Topic: "orders", Number: number}, nil)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(2, uint64(number)))
	for count := uint64(0); ; count++ {
		time.Sleep(10 * time.Millisecond)
		m := message{
			Key:   fmt.Sprintf("customer-%d-%d", number, count%keysPerPartition),
			Pos:   count / keysPerPartition,
			Value: order{sent: time.Now(), isInvalid: random.IntN(100) < 3},
		}
		for range copies(random) {
			m.Offset = t.ends[number].Add(1) - 1
			if _, err := c.Push(ctx, assignment, m); err != nil {
				return err
			}
		}
	}
}

// withLag fills in what only a broker knows.
func (t *topic) withLag(stats consumer.Stats) consumer.Stats {
	for i, p := range stats.Partitions {
		stats.Partitions[i].Lag = t.ends[p.Partition.Number].Load() - max(p.Offset, 0)
	}
	return stats
}
