package rabbitmq

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reseq/reseq/adapters/internal/contract"
)

func TestStoredFormat(t *testing.T) {
	at := time.Unix(1e9, 0).UTC()
	contract.StoredFormat(t, amqp.Delivery{
		Headers: amqp.Table{
			"void": nil, "false": false, "byte": byte(1), "int8": int8(-2), "int16": int16(3), "int32": int32(0), "int64": int64(1<<62 + 1),
			"uint16": uint16(6), "uint32": uint32(7), "float32": float32(0.1), "float64": 0.2, "text": "\xff", "bytes": []byte{0, 1},
			"decimal": amqp.Decimal{Scale: 2, Value: 314}, "time": at, "nested": []any{nil, []any{}, amqp.Table{}, amqp.Table{"count": int64(1)}},
		},
		ContentType: "text/plain", ContentEncoding: "identity", DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "c", ReplyTo: "r",
		Expiration: "1000", MessageId: "m", Timestamp: at, Type: "t", UserId: "u", AppId: "a", ConsumerTag: "tag", DeliveryTag: 9,
		Redelivered: true, Exchange: "orders", RoutingKey: "k\xfe", Body: []byte("paid"), Acknowledger: receipt{},
	}, encode, decode)
}
