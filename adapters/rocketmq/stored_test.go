package rocketmq

import (
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/reseq/reseq/adapters/internal/contract"
)

func TestStoredFormat(t *testing.T) {
	message := &primitive.MessageExt{
		Message: primitive.Message{Topic: "orders", TransactionId: "t", Body: []byte("paid"), Flag: 1, Queue: &primitive.MessageQueue{Topic: "orders", BrokerName: "b", QueueId: 2}},
		MsgId:   "m", OffsetMsgId: "o", BornHost: "127.0.0.1:1", StoreHost: "127.0.0.1:2", SysFlag: 3, StoreSize: 4, BodyCRC: -5, ReconsumeTimes: 6,
		QueueOffset: 7, CommitLogOffset: 8, PreparedTransactionOffset: 9, BornTimestamp: 10, StoreTimestamp: 11,
	}
	message.WithShardingKey("k\xff").WithTag("tag")
	contract.StoredFormat(t, message, func(m *primitive.MessageExt) ([]byte, error) { return encode(newDelivery(m)) },
		func(value []byte) (*primitive.MessageExt, error) {
			d, err := decode(value)
			if err != nil {
				return nil, err
			}
			return d.message, nil
		})
}
