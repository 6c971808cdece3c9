package broker

import (
	"context"
	"fmt"

	"github.com/reseq/reseq/engine/consumer"
)

// SendAll starts each message with send, which reports its result once, at any time and from any goroutine.
// It returns when all have a result, or when ctx ends, even if send blocks. The results so far then stand.
func SendAll[M any](ctx context.Context, messages []M, send func(m M, report func(error))) []error {
	type result struct {
		index int
		err   error
	}
	reports := make(chan result, len(messages))
	go func() {
		for i := 0; i < len(messages) && ctx.Err() == nil; i++ {
			send(messages[i], func(err error) { reports <- result{i, err} })
		}
	}()
	results, isKnown := make([]error, len(messages)), make([]bool, len(messages))
	for range messages {
		select {
		case r := <-reports:
			results[r.index], isKnown[r.index] = r.err, true
		case <-ctx.Done():
			for i, known := range isKnown {
				if !known {
					results[i] = ctx.Err()
				}
			}
			return results
		}
	}
	return results
}

// Permanent marks the reason why a broker will never take a message.
func Permanent(refusal error) error { return fmt.Errorf("%w: %w", consumer.ErrPermanent, refusal) }

// SendApart is for a broker that fails a whole batch when it refuses one message. It sends the failed messages
// again in ever smaller groups, so only a message that is refused on its own fails permanently.
func SendApart[M any](messages []M, send func([]M) []error, isRefusal func(error) bool) []error {
	results := send(messages)
	var narrow func(group []int)
	narrow = func(group []int) {
		var refused []int
		for _, i := range group {
			if isRefusal(results[i]) {
				refused = append(refused, i)
			}
		}
		for _, half := range [][]int{refused[:len(refused)/2], refused[len(refused)/2:]} {
			if len(half) == 0 {
				continue
			}
			some := make([]M, len(half))
			for at, i := range half {
				some[at] = messages[i]
			}
			for at, err := range send(some) {
				results[half[at]] = err
			}
			if len(half) > 1 {
				narrow(half)
			} else if isRefusal(results[half[0]]) {
				results[half[0]] = Permanent(results[half[0]])
			}
		}
	}
	all := make([]int, len(messages))
	for i := range all {
		all[i] = i
	}
	narrow(all)
	return results
}
