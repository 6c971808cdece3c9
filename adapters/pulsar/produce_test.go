package pulsar_test

import (
	"errors"
	"maps"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"

	reseq "github.com/reseq/reseq/adapters/pulsar"
	"github.com/reseq/reseq/engine/guard"
)

func TestStamp(t *testing.T) {
	service, common := guard.NewMemoryVersionService(10), map[string]string{"from": "shop"}
	for _, err := range []error{reseq.Stamp(&pulsar.ProducerMessage{}, 1), reseq.StampNext(t.Context(), "a", &pulsar.ProducerMessage{}, service)} {
		if !errors.Is(err, reseq.ErrNoKey) {
			t.Errorf("got %v", err)
		}
	}
	for _, c := range []struct{ topic, key, orderingKey, want string }{
		{"a", "k", "", "1"}, {"persistent://public/default/a", "k", "", "2"}, {"a-partition-1", "other", "k", "3"}, {"a", "other", "", "1"}, {"b", "", "k", "1"},
	} {
		m := &pulsar.ProducerMessage{Key: c.key, OrderingKey: c.orderingKey, Properties: common}
		err := reseq.StampNext(t.Context(), c.topic, m, service)
		if err != nil || len(common) != 1 || !maps.Equal(m.Properties, map[string]string{"from": "shop", reseq.PositionProperty: c.want}) {
			t.Errorf("%v: got %v and %v, from %v", c, m.Properties, err, common)
		}
	}
}
