package pipeline

import (
	"time"

	"github.com/reseq/reseq/engine/consumer"
)

var rebalance = pipeline{
	Story: Story{
		Name:    "rebalance",
		Fault:   "Two consumers swap their partitions eight times, with work in flight. 1% of calls stall for 60 ms.",
		Mistake: "The old owner works off what it fetched, while the new one starts again from the last commit.",
		Remedy:  "The old owner waits up to 20 ms for running calls, and commits. A check in the write fences a slower call.",
		Go:      "Consumer.Revoke with a deadline, then commit what it returns; the Inbox of adapters/outbox",
		Caveat:  "This run is of guard.OnlyNewer: a fence only if it checks in the write's own transaction, as an Inbox does.",
	},
	workload: steadyOrders,
	naive: func(w *world) {
		w.produce(w.broker.publish)
		group := [2]*plain{w.loops(w.apply), w.loops(w.apply)}
		for _, c := range group {
			c.commitOnTimer(&c.handled)
		}
		swapPartitions(w, group, func(_ *plain, _ int, letGo func()) { letGo() })
	},
	protected: func(w *world) { handOver(w, w.applyIfNewer()) },
}

func handOver(w *world, handle handler) {
	w.produce(w.broker.publish)
	config, h := consumer.Config{Workers: workers / 2}, handling(handle)
	group := [2]*scheduled{w.scheduled(config, h), w.scheduled(config, h)}
	for _, c := range group {
		c.commitOnTimer()
	}
	swapPartitions(w, group, func(c *scheduled, partition int, letGo func()) { c.revoke(partition, 20*time.Millisecond, letGo) })
}

func swapPartitions[M member](w *world, group [2]M, revoke func(owner M, partition int, letGo func())) {
	w.stall = func(e *event, attempt int) time.Duration {
		if w.about("stall", e.id, attempt).percent(1) {
			return 60 * time.Millisecond
		}
		return 0
	}
	for partition := range partitions {
		w.broker.assign(partition, group[partition%2])
		for round := range 8 {
			from, to := group[(partition+round)%2], group[(partition+round+1)%2]
			at := time.Duration(round+1)*90*time.Millisecond + w.about("rebalance", round).upTo(40*time.Millisecond)
			w.after(at, func() { revoke(from, partition, func() { w.broker.assign(partition, to) }) })
		}
	}
}
