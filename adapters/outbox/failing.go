package outbox

import (
	"slices"
	"strings"
	"time"
)

const maxFailingKeys = 16

type topicKey struct{ topic, key string }

// failing is what a relay leaves out of its reads for a while. A read starts at a shard's
// first row, so rows that fill it and keep failing would hide all that are behind them.
type failing struct {
	keys   []topicKey
	topics []string
	until  time.Time
	// Reads then go on after the first shard that failed, or its rows would keep their topic out of all others for good.
	nextShard int
}

func (f *failing) isEmpty() bool { return len(f.keys)+len(f.topics) == 0 }

// add takes the keys of the rows while those are few, and otherwise their topics.
func (f *failing) add(rows []row) {
	queues := byKey(rows)
	areFew := len(f.keys)+len(queues) <= maxFailingKeys
	for _, queue := range queues {
		if first := queue[0]; areFew {
			f.keys = append(f.keys, topicKey{first.Topic, first.Key})
		} else if !slices.Contains(f.topics, first.Topic) {
			f.topics = append(f.topics, first.Topic)
		}
	}
}

// conditions returns the end of a WHERE clause that leaves them out.
func (f *failing) conditions() (text string, args []any) {
	for _, k := range f.keys {
		text, args = text+" AND (topic <> ? OR message_key <> ?)", append(args, []byte(k.topic), []byte(k.key))
	}
	if len(f.topics) > 0 {
		text += " AND topic NOT IN (?" + strings.Repeat(", ?", len(f.topics)-1) + ")"
	}
	for _, topic := range f.topics {
		args = append(args, []byte(topic))
	}
	return text, args
}
