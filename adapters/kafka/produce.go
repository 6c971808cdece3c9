package kafka

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reseq/reseq/adapters/internal/broker"
	"github.com/reseq/reseq/engine/guard"
)

// PositionHeader holds a record's position within its key, in decimal.
const PositionHeader = broker.PositionHeader

// ErrNoKey refuses a record that the producer would send to any partition.
var ErrNoKey = errors.New("kafka: the record has no key, so nothing keeps it in order")

// Stamp gives a record its position, for you to produce.
func Stamp(record *kgo.Record, pos uint64) error {
	if len(record.Key) == 0 {
		return ErrNoKey
	}
	others := slices.DeleteFunc(slices.Clone(record.Headers), func(h kgo.RecordHeader) bool { return h.Key == PositionHeader })
	record.Headers = append(others, kgo.RecordHeader{Key: PositionHeader, Value: strconv.AppendUint(nil, pos, 10)}) //nolint:gocritic // others is a copy
	return nil
}

// StampNext stamps the next position of the record's key in its topic, counting from 1.
// That position is then used up: until the record is produced, consumers see a gap.
// The record must name its topic, even if the producer has a default.
func StampNext(ctx context.Context, record *kgo.Record, service guard.VersionService) error {
	if len(record.Key) == 0 {
		return ErrNoKey
	}
	if record.Topic == "" { // it would draw on another counter, and a repeated position is dropped
		return errors.New("kafka: StampNext counts positions for each topic, so set the record's Topic")
	}
	pos, err := broker.NextPosition(ctx, service, record.Topic, string(record.Key))
	if err != nil {
		return err
	}
	return Stamp(record, pos)
}

func positionOf(record *kgo.Record) (uint64, error) {
	var text []byte
	for _, header := range record.Headers {
		if header.Key == PositionHeader {
			text = header.Value
		}
	}
	return broker.ParsePosition(string(text))
}
