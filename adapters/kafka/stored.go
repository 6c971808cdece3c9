package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reseq/reseq/adapters/internal/broker"
)

// storedRecord is a diverted record, without its Context. What a released version wrote must always be read.
type storedRecord struct {
	Topic         string         `json:"topic"`
	Partition     int32          `json:"partition"`
	Offset        int64          `json:"offset"`
	Key           []byte         `json:"key"`
	Value         []byte         `json:"value"`
	Headers       []storedHeader `json:"headers"`
	Timestamp     time.Time      `json:"timestamp"` // in UTC, so that all processes write the same bytes
	TimestampType int8           `json:"timestamp_type"`
	Compression   uint8          `json:"compression"`
	Transactional bool           `json:"transactional"`
	Control       bool           `json:"control"`
	ProducerID    int64          `json:"producer_id"`
	ProducerEpoch int16          `json:"producer_epoch"`
	LeaderEpoch   int32          `json:"leader_epoch"`
}

type storedHeader struct {
	Key   []byte `json:"key"` // as a string, JSON would change what is not UTF-8
	Value []byte `json:"value"`
}

func encodeRecord(r *kgo.Record) ([]byte, error) {
	s := storedRecord{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value,
		Timestamp: r.Timestamp.UTC(), TimestampType: r.Attrs.TimestampType(), Compression: r.Attrs.CompressionType(),
		Transactional: r.Attrs.IsTransactional(), Control: r.Attrs.IsControl(),
		ProducerID: r.ProducerID, ProducerEpoch: r.ProducerEpoch, LeaderEpoch: r.LeaderEpoch,
	}
	for _, h := range r.Headers {
		s.Headers = append(s.Headers, storedHeader{[]byte(h.Key), h.Value})
	}
	return broker.MarshalStoredJSON(s)
}

func decodeRecord(encoded []byte) (*kgo.Record, error) {
	s, err := broker.UnmarshalStoredJSON[storedRecord](encoded)
	if err != nil {
		return nil, err
	}
	r := &kgo.Record{
		Topic: s.Topic, Partition: s.Partition, Offset: s.Offset, Key: s.Key, Value: s.Value, Timestamp: s.Timestamp.Local(),
		ProducerID: s.ProducerID, ProducerEpoch: s.ProducerEpoch, LeaderEpoch: s.LeaderEpoch,
		Attrs: kgo.NewRecordAttrs(kgo.RecordAttrsOpts{
			Codec: kgo.CompressionCodecType(s.Compression), TimestampType: s.TimestampType, Transactional: s.Transactional, Control: s.Control,
		}),
	}
	for _, h := range s.Headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(h.Key), Value: h.Value})
	}
	return r, nil
}
