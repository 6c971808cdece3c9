package pipeline

import "github.com/reseq/reseq/engine/consumer"

var sharedSubscription = pipeline{
	Story: Story{
		Name:    "shared-subscription",
		Fault:   "Several consumers read one subscription, and their handlers take 0 to 5 ms.",
		Mistake: "Each consumer handles one message at a time, but the broker deals an order's events to all of them.",
		Remedy:  "A key-shared subscription gives each key to one consumer, whose workers keep the key's order.",
		Go:      "consumer.Config{Order: consumer.ByKey}, and Handler.Ack",
		Caveat:  "It takes both: no consumer can order what the broker gives to another.",
	},
	workload: steadyOrders,
	naive: func(w *world) {
		w.produce(w.broker.publish)
		shared := w.broker.subscribe(roundRobin())
		for range workers {
			c := w.pool(1, w.apply)
			c.finished = func(m message, _ error) { shared.ack(m) }
			shared.join(c)
		}
	},
	protected: func(w *world) {
		w.produce(w.broker.publish)
		keyShared, h := w.broker.subscribe(byKey), handling(w.apply)
		h.Ack = keyShared.ack
		for range 2 {
			keyShared.join(w.scheduled(consumer.Config{Workers: workers / 2}, h))
		}
	},
}
