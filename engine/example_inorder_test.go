package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"strings"
	"sync"

	"github.com/reseq/reseq/engine"
)

// A map gives its entries in any order. Position 3 is missing from this one.
func ExampleInOrder() {
	steps := map[uint64]string{0: "created", 1: "paid", 2: "packed", 4: "delivered"}
	for step, err := range engine.InOrder(maps.All(steps)) {
		if rest, ok := errors.AsType[*engine.BatchError[engine.Message[string]]](err); ok {
			fmt.Println(rest.Err)
			fmt.Println("left over:", rest.NotTaken)
			break
		}
		fmt.Println(step)
	}
	// Output:
	// created
	// paid
	// packed
	// engine: the input ended with a gap: position 3 never came
	// left over: [{4 delivered}]
}

// A worker pool whose memory is bounded, and which leaves no goroutine behind however the loop ends.
func ExampleInOrderChan() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	const workers, window = 4, 64
	underWay := make(chan struct{}, window) // a token for each job, until its result is read
	jobs := make(chan engine.Message[string], window)
	results := make(chan engine.Message[string], window) // so no worker ever blocks on it

	var pool sync.WaitGroup
	for range workers {
		pool.Go(func() {
			for job := range jobs {
				results <- engine.Message[string]{Pos: job.Pos, Value: strings.ToUpper(job.Value)}
			}
		})
	}
	go func() {
		defer func() { close(jobs); pool.Wait(); close(results) }()
		for pos, step := range []string{"created", "paid", "shipped"} {
			select {
			case underWay <- struct{}{}:
				jobs <- engine.Message[string]{Pos: uint64(pos), Value: step}
			case <-ctx.Done():
				return
			}
		}
	}()

	steps, wait := engine.InOrderChan(ctx, results)
	for step := range steps {
		<-underWay
		fmt.Println(step)
	}
	if err := wait(); err != nil {
		log.Print(err)
	}
	// Output:
	// CREATED
	// PAID
	// SHIPPED
}
