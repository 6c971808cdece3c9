package pipeline

import (
	"time"

	"github.com/reseq/reseq/engine/consumer"
)

var autoCommit = pipeline{
	Story: Story{
		Name:    "auto-commit",
		Fault:   "A consumer with a backlog crashes twice, and is back 10 ms later.",
		Mistake: "A timer commits what was fetched, though it still waits in a channel. The crash takes it along.",
		Remedy:  "Only finished work is committed. What was done since the last commit comes again, and its id is refused.",
		Go:      "Commit Consumer.CommitPoint, with auto-commit off; guard.NewIDs(store, lease, retention)",
		Caveat:  "The id and the effect must be stored in one transaction, as they are here, or the effect can repeat.",
	},
	workload: rushOfOrders,
	naive: func(w *world) {
		crashTwice(w, func() process {
			c := w.loops(w.apply)
			c.commitOnTimer(&c.fetched)
			return c
		})
	},
	protected: func(w *world) { commitWhatIsDone(w, w.applyOnce()) },
}

func commitWhatIsDone(w *world, handle handler) {
	crashTwice(w, func() process {
		c := w.scheduled(consumer.Config{}, handling(handle))
		c.commitOnTimer()
		return c
	})
}

type process interface {
	member
	crash()
}

func crashTwice(w *world, start func() process) {
	w.produce(w.broker.publish)
	running := start()
	w.broker.assignAll(running)
	for crash := range 2 {
		w.after(time.Duration(crash+1)*70*time.Millisecond+w.about("crash", crash).upTo(commitInterval), func() {
			running.crash()
			w.broker.unassignAll()
			w.after(10*time.Millisecond, func() {
				running = start()
				w.broker.assignAll(running)
			})
		})
	}
}
