package broker

import (
	"errors"
	"fmt"

	"github.com/reseq/reseq/engine/consumer"
)

// The headers of a dead letter.
const (
	ErrorHeader     = "reseq-error"
	TopicHeader     = "reseq-topic"
	PartitionHeader = "reseq-partition"
	OffsetHeader    = "reseq-offset"
	GapHeader       = "reseq-gap" // the first and last position that never came, as in "3-4"
)

// Header is a name and its text.
type Header struct{ Name, Value string }

// LetterHeaders returns the headers for a dead letter. They replace any of the same name.
func LetterHeaders[T any](m consumer.Message[T], cause error) []Header {
	headers := []Header{
		{ErrorHeader, fmt.Sprintf("%.1000s", cause)}, {TopicHeader, m.Partition.Topic},
		{PartitionHeader, fmt.Sprint(m.Partition.Number)}, {OffsetHeader, fmt.Sprint(m.Offset)},
	}
	if gap, ok := errors.AsType[*consumer.GapError](cause); ok && m.Offset < 0 {
		headers = append(headers, Header{GapHeader, fmt.Sprintf("%d-%d", gap.First, gap.First+gap.Count-1)})
	}
	return headers
}
