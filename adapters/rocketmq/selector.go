package rocketmq

import (
	"sync"
	"unicode/utf16"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

// selector hashes over the longest list of queues that it has seen for a topic. A broker that is down
// drops out of the list, and hashing over the shorter list would move most keys.
type selector struct {
	hash   producer.QueueSelector
	lock   sync.Mutex
	queues map[string][]*primitive.MessageQueue
}

func (s *selector) Select(message *primitive.Message, queues []*primitive.MessageQueue, lastBroker string) *primitive.MessageQueue {
	s.lock.Lock()
	defer s.lock.Unlock()
	if len(queues) > len(s.queues[message.Topic]) {
		s.queues[message.Topic] = queues
	}
	return s.hash.Select(message, s.queues[message.Topic], lastBroker)
}

// javaHash selects by the sharding key's String.hashCode.
type javaHash struct{}

func (javaHash) Select(message *primitive.Message, queues []*primitive.MessageQueue, _ string) *primitive.MessageQueue {
	var hash int32
	for _, unit := range utf16.Encode([]rune(message.GetShardingKey())) {
		hash = 31*hash + int32(unit)
	}
	index := int(hash) % len(queues)
	return queues[max(index, -index)]
}
