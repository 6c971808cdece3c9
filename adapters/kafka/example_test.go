package kafka_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reseq/reseq/adapters/kafka"
	"github.com/reseq/reseq/engine/consumer"
)

// The broker here is franz-go's stand-in, so that the example runs anywhere.
func Example() {
	cluster := kfake.MustCluster(kfake.SeedTopics(4, "orders"))
	defer cluster.Close()
	brokers := kgo.SeedBrokers(cluster.ListenAddrs()...)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go produce(ctx, brokers, "created", "paid", "shipped")

	handle := func(_ context.Context, m kafka.Message) error {
		if fmt.Println(m.Key, string(m.Value.Value)); string(m.Value.Value) == "shipped" {
			stop()
		}
		return nil
	}
	c, err := kafka.NewConsumer(kafka.Config{Config: consumer.Config{Workers: 100}}, handle,
		brokers, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
	if err == nil {
		err = c.Run(ctx)
	}
	fmt.Println("stopped:", err)
	// Output:
	// order-7 created
	// order-7 paid
	// order-7 shipped
	// stopped: <nil>
}

func produce(ctx context.Context, brokers kgo.Opt, events ...string) {
	client, err := kgo.NewClient(brokers, kgo.DefaultProduceTopic("orders"))
	if err != nil {
		log.Fatal(err)
	}
	for pos, event := range events {
		record := kgo.KeyStringRecord("order-7", event)
		if err := kafka.Stamp(record, uint64(pos)); err != nil {
			log.Fatal(err)
		}
		if err := client.ProduceSync(context.WithoutCancel(ctx), record).FirstErr(); err != nil {
			log.Print(err)
		}
	}
	client.Close()
}
