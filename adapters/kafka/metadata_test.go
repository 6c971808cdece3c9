package kafka

import (
	"slices"
	"testing"

	"github.com/reseq/reseq/engine/consumer"
)

// This text is as the first release wrote it. It must be read for good.
func TestMetadataOfVersion1(t *testing.T) {
	const text = "reseq1:6AcBAgXAAQ"
	commit := consumer.Commit{Offset: 1000, Done: []consumer.Range[int64]{{First: 1001, End: 1003}, {First: 1008, End: 1200}}}
	if got := decodeDone(1000, text); !slices.Equal(got, commit.Done) || encodeDone(commit, maxMetadata) != text {
		t.Errorf("read %v, wrote %q", got, encodeDone(commit, maxMetadata))
	}
	if got := decodeDone(1000, encodeDone(commit, len(text)-1)); !slices.Equal(got, commit.Done[:1]) {
		t.Errorf("cut to size: got %v", got)
	}
	if got := decodeDone(999, text); got != nil {
		t.Errorf("for another offset: got %v", got)
	}
}

func TestMetadataOfManyPartitionsFitsOneBatch(t *testing.T) {
	var commit consumer.Commit
	for offset := int64(1); offset < 4000; offset += 2 {
		commit.Done = append(commit.Done, consumer.Range[int64]{First: offset, End: offset + 1})
	}
	commits := map[consumer.Partition]consumer.Commit{}
	for number := range int32(256) {
		commits[consumer.Partition{Topic: "stuck", Number: number}] = commit
		commits[consumer.Partition{Topic: "healthy", Number: number}] = consumer.Commit{}
	}
	if metadata, longest := encodeAll(commits, maxMetadata); longest < 2040 || longest > 2048 || len(metadata[consumer.Partition{Topic: "stuck"}]) != longest {
		t.Errorf("the longest has %d bytes", longest)
	}
}

func FuzzDecodeDone(f *testing.F) {
	f.Add(int64(1000), "reseq1:6AcBAgXAAQ")
	f.Add(int64(0), "consumer-1-5f2c")
	f.Fuzz(func(t *testing.T, offset int64, metadata string) {
		for _, r := range decodeDone(offset, metadata) {
			if r.First < offset || r.End <= r.First {
				t.Fatalf("%v follows %d", r, offset)
			}
			offset = r.End
		}
	})
}
