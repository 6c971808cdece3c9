package pipeline

import "github.com/reseq/reseq/engine/consumer"

var threadPool = pipeline{
	Story: Story{
		Name:    "thread-pool",
		Fault:   "Events come faster than they can be handled, and handlers take 0 to 5 ms.",
		Mistake: "To keep up, the consumer hands each message to a pool, where a quick one overtakes a slow one.",
		Remedy:  "As many workers, but each key's messages run one at a time.",
		Go:      "consumer.Config{Order: consumer.ByKey, Workers: 8}",
		Caveat:  "consumer.Global keeps one order over all keys, and so runs one message at a time.",
	},
	workload: rushOfOrders,
	naive: func(w *world) {
		w.produce(w.broker.publish)
		w.broker.assignAll(w.pool(workers, w.apply))
	},
	protected: inOrder(consumer.ByKey),
	global:    inOrder(consumer.Global),
}

func inOrder(order consumer.Order) func(*world) {
	return func(w *world) {
		w.produce(w.broker.publish)
		w.broker.assignAll(w.scheduled(consumer.Config{Order: order}, handling(w.apply)))
	}
}
