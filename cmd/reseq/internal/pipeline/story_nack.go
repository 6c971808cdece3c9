package pipeline

import (
	"errors"

	"github.com/reseq/reseq/engine/consumer"
)

var nack = pipeline{
	Story: Story{
		Name:    "nack",
		Fault:   "For 5% of the events, the handler fails once or twice before it succeeds.",
		Mistake: "The consumer nacks a failure and goes on. The message comes back behind later ones of its key.",
		Remedy:  "The message is retried in place. Its key waits, other keys go on, and only success is acknowledged.",
		Go:      "consumer.Config{Attempts: 5, Backoff: 50 * time.Millisecond}, and Handler.Ack",
		Caveat:  "All attempts must fit within the broker's timeout for an acknowledgement.",
	},
	workload: steadyOrders,
	naive: func(w *world) {
		w.produce(w.broker.publish)
		queue := w.broker.subscribe(byKey)
		for range workers {
			c := w.pool(1, w.applyUnreliably)
			c.finished = func(m message, err error) {
				if err != nil {
					queue.nack(m)
				} else {
					queue.ack(m)
				}
			}
			queue.join(c)
		}
	},
	protected: func(w *world) {
		w.produce(w.broker.publish)
		queue, h := w.broker.subscribe(byKey), handling(w.applyUnreliably)
		h.Ack = queue.ack
		queue.join(w.scheduled(consumer.Config{Attempts: 5, Backoff: nackDelay}, h))
	},
}

func (w *world) applyUnreliably(e *event) error {
	if w.about("fails", e.id).percent(5) && w.attempts[e.id] <= 1+w.about("failures", e.id).below(2) {
		return errors.New("the database is busy")
	}
	return w.apply(e)
}
