package pipeline

import (
	"context"
	"errors"

	"github.com/reseq/reseq/engine/consumer"
)

var poison = pipeline{
	Story: Story{
		Name:    "poison",
		Fault:   "Three messages can never be read.",
		Mistake: "To lose nothing, the consumer retries for ever. Nothing behind it in the partition is ever handled.",
		Remedy:  "Only the message's own key waits. After three attempts it is dead-lettered, and the key goes on.",
		Go:      "consumer.Config{Attempts: 3, OnFailure: consumer.DeadLetter}, and Handler.DeadLetter",
		Caveat:  "A dead letter is kept, not applied: its order goes on without that step until someone repairs it.",
	},
	workload: func(d random) workload {
		const third = eventCount / 3
		load := steadyOrders(d)
		for i := range 3 {
			load.events[i*third+d.about("poison", i).below(third)].poison = true
		}
		return load
	},
	naive: func(w *world) {
		w.produce(w.broker.publish)
		w.broker.assignAll(w.loops(w.readAndApply))
	},
	protected: func(w *world) {
		w.produce(w.broker.publish)
		h := handling(w.readAndApply)
		h.DeadLetter = func(_ context.Context, m message, _ error) error {
			w.ledger.deadLetters = append(w.ledger.deadLetters, m.Value)
			return nil
		}
		w.broker.assignAll(w.scheduled(consumer.Config{Attempts: 3, OnFailure: consumer.DeadLetter}, h))
	},
}

func (w *world) readAndApply(e *event) error {
	if e.poison {
		return errors.New("the message is malformed")
	}
	return w.apply(e)
}
