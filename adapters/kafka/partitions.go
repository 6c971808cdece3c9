package kafka

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reseq/reseq/engine/consumer"
)

// The client groups partitions by topic, and the consumer does not.

func listOf(topics map[string][]int32) (partitions []consumer.Partition) {
	for topic, numbers := range topics {
		for _, number := range numbers {
			partitions = append(partitions, consumer.Partition{Topic: topic, Number: number})
		}
	}
	return partitions
}

func byTopic(partitions []consumer.Partition) map[string][]int32 {
	topics := map[string][]int32{}
	for _, p := range partitions {
		topics[p.Topic] = append(topics[p.Topic], p.Number)
	}
	return topics
}

type epochOffsets map[string]map[int32]kgo.EpochOffset

func (o epochOffsets) set(p consumer.Partition, offset kgo.EpochOffset) {
	if o[p.Topic] == nil {
		o[p.Topic] = map[int32]kgo.EpochOffset{}
	}
	o[p.Topic][p.Number] = offset
}
