package pipeline

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/reseq/reseq/engine/consumer"
	"github.com/reseq/reseq/scenarios"
)

func TestTheSeedDecidesAll(t *testing.T) {
	first, again, other := must(Run(7)), must(Run(7)), must(Run(8))
	if !reflect.DeepEqual(first, again) {
		t.Error("one seed gave two results")
	}
	for i, r := range first {
		if r.Naive == other[i].Naive {
			t.Errorf("%s: the seed changes nothing", r.Name)
		}
		if alone := must(Run(7, r.Name)); !reflect.DeepEqual(alone[0], r) {
			t.Errorf("%s depends on the other pipelines", r.Name)
		}
	}
}

// Each of these is half a remedy. The check must fail, and the summary must say so.
func TestHalfAProtectionIsCaught(t *testing.T) {
	for name, c := range map[string]struct {
		pipeline
		half func(*world)
	}{
		"safe commits with no ids":  {autoCommit, func(w *world) { commitWhatIsDone(w, w.apply) }},
		"a hand-over with no fence": {rebalance, func(w *world) { handOver(w, w.apply) }},
		"versions in place of parking": {saga, func(w *world) {
			w.produce(w.publishLate)
			w.broker.assignAll(w.scheduled(consumer.Config{}, handling(w.applyIfNewer())))
		}},
		"no reordering behind an outbox": {outbox, func(w *world) {
			produceWithOutbox(w)
			w.broker.assignAll(w.scheduled(consumer.Config{}, handling(w.apply)))
		}},
		"reordering with no outbox": {outbox, func(w *world) {
			w.produce(func(e *event) { sendOrCrash(w, e) })
			w.broker.assignAll(w.reordering())
		}},
		"no acknowledgements": {sharedSubscription, func(w *world) {
			w.produce(w.broker.publish)
			w.broker.subscribe(byKey).join(w.scheduled(consumer.Config{}, handling(w.apply)))
		}},
	} {
		c.protected = c.half
		results := Results{must(c.run(1))}
		var text strings.Builder
		if err := results.Print(&text); err != nil {
			t.Fatal(err)
		}
		if err := results.Check(); !errors.Is(err, scenarios.ErrCheckFailed) || !strings.Contains(text.String(), "clean in 0 of 1") {
			t.Errorf("%s: got %v, and\n%s", name, err, &text)
		}
	}
}
