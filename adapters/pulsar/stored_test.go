package pulsar

import (
	"testing"
	"time"

	gopulsar "github.com/apache/pulsar-client-go/pulsar"

	"github.com/reseq/reseq/adapters/internal/contract"
)

func TestStoredFormat(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 5e6).UTC() }
	contract.StoredFormat[gopulsar.Message](t, &restored{stored: stored{
		Topic: "persistent://public/default/orders", ProducerName: "shop", Key: "k\xff", OrderingKey: "o", ReplicatedFrom: "west",
		ID:         storedID{Ledger: 1, Entry: 2, Partition: 3, Batch: 4, BatchMessages: 5, Serialized: []byte{6}, Text: "1:2:3:4"},
		Properties: map[string]string{"a": "\x00\xfe", "empty": ""}, Payload: []byte("paid"), SchemaVersion: []byte{0, 7},
		PublishTime: at(8), EventTime: at(9), BrokerPublishTime: at(10), RedeliveryCount: 11, Index: 12, HasIndex: true,
	}}, encode, func(value []byte) (gopulsar.Message, error) { return decode(value, nil) })
}

func TestStoredMessageGuessesNoSchema(t *testing.T) {
	for _, schema := range []gopulsar.Schema{nil, gopulsar.NewAvroSchema(`"long"`, nil)} {
		var value int64
		if err := (&restored{stored{Payload: []byte{2}}, schema}).GetSchemaValue(&value); err == nil {
			t.Errorf("got %d", value)
		}
	}
}
