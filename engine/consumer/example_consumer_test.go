package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/reseq/reseq/engine/consumer"
)

// Ann's payment fails once. Bob's order does not wait for it, and her shipment does.
func ExampleConsumer() {
	bankIsDown := true
	c, err := consumer.New(consumer.Config{Workers: 1, Backoff: 200 * time.Millisecond}, consumer.Handler[string]{
		Handle: func(_ context.Context, m consumer.Message[string]) error {
			if m.Value == "pay" && bankIsDown {
				bankIsDown = false
				return errors.New("the bank is down")
			}
			fmt.Println(m.Key, m.Value)
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	orders, err := c.Assign(consumer.Partition{Topic: "orders"}, nil)
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	if _, err := c.Push(ctx, orders, []consumer.Message[string]{
		{Offset: 10, Key: "ann", Value: "pay"},
		{Offset: 12, Key: "ann", Value: "ship"},
		{Offset: 13, Key: "bob", Value: "create"},
	}...); err != nil {
		log.Fatal(err)
	}
	c.Close()
	if err := c.Run(ctx); err != nil {
		log.Fatal(err)
	}
	commit, _ := c.CommitPoint(orders)
	fmt.Println("commit", commit.Offset)
	// Output:
	// bob create
	// ann pay
	// ann ship
	// commit 14
}
