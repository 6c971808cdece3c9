package kafka

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// This text is as the first release with Divert wrote it. It must be read for good.
const recordOfVersion1 = `{"version":1,"topic":"orders","partition":3,"offset":4611686018427387905,"key":"","value":null,` +
	`"headers":[{"key":"/w==","value":"AA=="},{"key":"/w==","value":null}],"timestamp":"2023-11-14T22:13:20.001Z","timestamp_type":1,` +
	`"compression":4,"transactional":true,"control":true,"producer_id":5,"producer_epoch":6,"leader_epoch":7}`

func TestRecordOfVersion1(t *testing.T) {
	want := &kgo.Record{
		Topic: "orders", Partition: 3, Offset: 1<<62 + 1, Key: []byte{}, Timestamp: time.UnixMilli(1_700_000_000_001),
		Headers:    []kgo.RecordHeader{{Key: "\xff", Value: []byte{0}}, {Key: "\xff"}},
		Attrs:      kgo.NewRecordAttrs(kgo.RecordAttrsOpts{Codec: kgo.CodecZstd, TimestampType: 1, Transactional: true, Control: true}),
		ProducerID: 5, ProducerEpoch: 6, LeaderEpoch: 7,
	}
	if got, err := decodeRecord([]byte(recordOfVersion1)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
	if got, err := encodeRecord(want); err != nil || string(got) != recordOfVersion1 {
		t.Errorf("wrote %s, %v", got, err)
	}
}

func TestUnreadableRecords(t *testing.T) {
	for text, want := range map[string]string{
		`{"key":7,"version":2}`: "has version 2",
		`{}`:                    "has version 0",
		`{"version":1,"key":7}`: "damaged",
		recordOfVersion1[:40]:   "damaged",
		"":                      "damaged",
	} {
		if _, err := decodeRecord([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
