package kafka

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reseq/reseq/adapters/internal/contract"
)

func TestStoredFormat(t *testing.T) {
	record := &kgo.Record{
		Topic: "orders", Partition: 3, Offset: 1<<62 + 1, Key: []byte{}, Timestamp: time.UnixMilli(1_700_000_000_001),
		Headers:    []kgo.RecordHeader{{Key: "\xff", Value: []byte{0}}, {Key: "\xff"}},
		Attrs:      kgo.NewRecordAttrs(kgo.RecordAttrsOpts{Codec: kgo.CodecZstd, TimestampType: 1, Transactional: true, Control: true}),
		ProducerID: 5, ProducerEpoch: 6, LeaderEpoch: 7,
	}
	contract.StoredFormat(t, record, encodeRecord, decodeRecord)

	// A redrive knows a repeat by its bytes, whichever process and release wrote them.
	released, _ := os.ReadFile("testdata/letter-1.bin")
	if fresh, _ := encodeRecord(record); !bytes.Equal(fresh, released) {
		t.Errorf("wrote %q, want %q", fresh, released)
	}
}
