package consumer_test

import (
	"context"
	"fmt"
	"log"

	"github.com/reseq/reseq/engine/consumer"
)

// A simulation decides when each task ends, so it can try any order on one goroutine.
func ExampleScheduler() {
	s, err := consumer.NewScheduler(consumer.Config{Workers: 2}, consumer.Handler[string]{
		Handle: func(_ context.Context, m consumer.Message[string]) error {
			fmt.Println("handled", m.Key)
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	orders, err := s.Assign(consumer.Partition{Topic: "orders"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	for offset, key := range []string{"slow", "quick"} {
		if err := s.Offer(0, orders, consumer.Message[string]{Key: key, Offset: int64(offset)}); err != nil {
			log.Fatal(err)
		}
	}
	slow, quick := s.Next(0), s.Next(0)
	for _, task := range []*consumer.Task[string]{quick, slow} {
		s.Done(0, task, task.Run(context.Background()))
		commit, _ := s.CommitPoint(orders)
		fmt.Println("commit", commit.Offset)
	}
	// Output:
	// handled quick
	// commit 0
	// handled slow
	// commit 2
}
