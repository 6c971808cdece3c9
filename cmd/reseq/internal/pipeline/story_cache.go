package pipeline

import "github.com/reseq/reseq/engine/consumer"

var cacheInvalidation = pipeline{
	Story: Story{
		Name:    "cache-invalidation",
		Fault:   "Each change to a row sends a notice that replaces its cached value. 10% are up to 30 ms late.",
		Mistake: "The cache takes each notice as it comes, so a late one puts an old value back.",
		Remedy:  "Notices carry the row's version, and the cache takes only what is newer than it has.",
		Go:      "adapters/cache, whose notices go through the outbox and only delete, so their order does not matter",
		Caveat:  "This run is of guard.OnlyNewer, not that package. Its check and the write must be one atomic step.",
	},
	workload: func(d random) workload {
		load := histories(d, "row", 4, steady)
		load.overwrites = true
		return load
	},
	naive: applyAsTheyCome,
	protected: func(w *world) {
		w.produce(w.publishLate)
		w.broker.assignAll(w.scheduled(consumer.Config{}, handling(w.applyIfNewer())))
	},
}
