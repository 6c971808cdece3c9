package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	reseqprom "github.com/reseq/reseq/adapters/prometheus"
	"github.com/reseq/reseq/engine/consumer"
)

type order struct {
	sent      time.Time
	isInvalid bool
}

type message = consumer.Message[order]

// runOrders consumes a topic in which some orders are lost, some repeated and some invalid.
func runOrders(ctx context.Context) error {
	var metrics *reseqprom.Collector
	c, err := consumer.New(consumer.Config{
		Attempts:  3,
		OnFailure: consumer.DeadLetter,
		Reorder:   &consumer.Reorder{MaxWait: 500 * time.Millisecond, Positions: consumer.NewMemoryPositions(partitions * keysPerPartition)},
	}, consumer.Handler[order]{
		Handle: func(_ context.Context, m message) error {
			if m.Value.isInvalid {
				return errors.New("invalid order")
			}
			metrics.ObserveWait(time.Since(m.Value.sent))
			return nil
		},
		DeadLetter: func(context.Context, message, error) error { return nil }, // a real one stores it
	})
	if err != nil {
		return err
	}
	var orders topic
	metrics = reseqprom.NewConsumerCollector("billing", func() consumer.Stats { return orders.withLag(c.Stats()) })
	prometheus.MustRegister(metrics)
	for number := range int32(partitions) {
		go func() { log.Fatal(orders.feed(ctx, c, number)) }()
	}
	return c.Run(ctx)
}
