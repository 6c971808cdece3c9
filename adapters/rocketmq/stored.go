package rocketmq

import (
	"github.com/apache/rocketmq-client-go/v2/primitive"

	"github.com/reseq/reseq/adapters/internal/broker"
)

// stored is a diverted message. What a released version wrote must always be read.
type stored struct {
	Topic, TransactionID, MsgID, OffsetMsgID, BornHost, StoreHost string

	Body                                                    []byte
	Properties                                              map[string]string
	Queue                                                   *primitive.MessageQueue
	Flag, SysFlag, StoreSize, BodyCRC, ReconsumeTimes       int32
	QueueOffset, CommitLogOffset, PreparedTransactionOffset int64
	BornTimestamp, StoreTimestamp                           int64
}

func encode(d *delivery) ([]byte, error) {
	m := d.message
	return broker.MarshalStored(stored{
		Topic: m.Topic, TransactionID: m.TransactionId, MsgID: m.MsgId, OffsetMsgID: m.OffsetMsgId, BornHost: m.BornHost, StoreHost: m.StoreHost,
		Body: m.Body, Properties: m.GetProperties(), Queue: m.Queue,
		Flag: m.Flag, SysFlag: m.SysFlag, StoreSize: m.StoreSize, BodyCRC: m.BodyCRC, ReconsumeTimes: m.ReconsumeTimes,
		QueueOffset: m.QueueOffset, CommitLogOffset: m.CommitLogOffset, PreparedTransactionOffset: m.PreparedTransactionOffset,
		BornTimestamp: m.BornTimestamp, StoreTimestamp: m.StoreTimestamp,
	})
}

func decode(value []byte) (*delivery, error) {
	s, err := broker.UnmarshalStored[stored](value)
	if err != nil {
		return nil, err
	}
	m := &primitive.MessageExt{
		Message: primitive.Message{Topic: s.Topic, TransactionId: s.TransactionID, Body: s.Body, Queue: s.Queue, Flag: s.Flag},
		MsgId:   s.MsgID, OffsetMsgId: s.OffsetMsgID, BornHost: s.BornHost, StoreHost: s.StoreHost,
		SysFlag: s.SysFlag, StoreSize: s.StoreSize, BodyCRC: s.BodyCRC, ReconsumeTimes: s.ReconsumeTimes,
		QueueOffset: s.QueueOffset, CommitLogOffset: s.CommitLogOffset, PreparedTransactionOffset: s.PreparedTransactionOffset,
		BornTimestamp: s.BornTimestamp, StoreTimestamp: s.StoreTimestamp,
	}
	m.WithProperties(s.Properties)
	return newDelivery(m), nil
}
