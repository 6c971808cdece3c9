package pipeline

import "github.com/reseq/reseq/engine/consumer"

var missingKey = pipeline{
	Story: Story{
		Name:    "missing-key",
		Fault:   "Handlers take 0 to 5 ms, so partitions move at different speeds.",
		Mistake: "The producer sets no key, so one order's events are spread over all partitions.",
		Remedy:  "The producer sets the order's id as the key, and the consumer keeps each key's order.",
		Go:      "consumer.Config{Order: consumer.ByKey}, and Message.Key",
		Caveat:  "It is the key that mends this. Adding partitions moves keys, and can bring the fault back.",
	},
	workload: steadyOrders,
	naive: func(w *world) {
		next := roundRobin()
		w.produce(func(e *event) { w.broker.publishTo(next(e)%partitions, e) })
		w.broker.assignAll(w.loops(w.apply))
	},
	protected: inOrder(consumer.ByKey),
}
