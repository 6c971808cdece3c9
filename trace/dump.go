package trace

import (
	"cmp"
	"fmt"
	"slices"
)

// dump is what a consumer of Kafka topics printed.
type dump struct {
	time       string // the field of the records' own times
	topicField int    // -1 if it is not printed
	topics     labels
	topic      series[uint32] // of each row
}

// findDump returns nil unless the fields are those of kcat, rpk or kafka-console-consumer.
func findDump(f fields, objects cutter) *dump {
	has := func(name string) bool {
		return slices.ContainsFunc(f.paths, func(path []string) bool { return path[0] == name })
	}
	d := &dump{time: "timestamp", topicField: slices.Index(f.names, "topic")}
	_, isConsole := objects.(*consoleLines)
	switch {
	case isConsole:
	case !f.known["topic"] || !f.known["partition"] || !f.known["offset"]:
		return nil
	case has("payload"):
		d.time = "ts"
	case !has("value") && !has("headers"):
		return nil
	}
	return d
}

func (d *dump) add(row int, topic string) error {
	number, err := d.topics.number(topic)
	if err != nil {
		return fmt.Errorf("the topic %s %w", quote(topic), err)
	}
	d.topic.set(row, number)
	return nil
}

// keyInTopic is unique, as the name of a topic has no slash.
func keyInTopic(topic, key string) string {
	if key == "" {
		return topic
	}
	return topic + "/" + key
}

// splitKeys gives each topic its own keys, unless their positions count across the topics.
func (d *dump) splitKeys(t *Trace) error {
	if len(d.topics.names) <= 1 {
		return nil
	}
	if shared, apart := d.countersOfTopics(t); shared >= apart {
		if shared > 0 {
			t.notef("the %d topics are taken together, as the positions count across them", len(d.topics.names))
		}
		return nil
	}
	var keys labels
	var split series[uint32]
	for i := range uint32(t.len) {
		name := d.topics.names[d.topic.at(i)]
		if len(t.Keys) > 0 {
			name = keyInTopic(name, t.Keys[t.key.at(i)])
		}
		key, err := keys.number(name)
		if err != nil {
			return fmt.Errorf("the key %s %w", quote(name), err)
		}
		split.set(int(i), key)
	}
	t.Keys, t.key = keys.names, split
	t.notef("each of the %d topics has its own keys", len(d.topics.names))
	return nil
}

// countersOfTopics counts the evidence where a key's positions, in order, change topic. A shared counter steps on there.
// Separate ones jump, or have the same position, which settles it.
func (d *dump) countersOfTopics(t *Trace) (shared, apart int) {
	rows := make([]uint32, t.len)
	for i := range rows {
		rows[i] = uint32(i)
	}
	slices.SortFunc(rows, func(a, b uint32) int {
		return cmp.Or(cmp.Compare(t.key.at(a), t.key.at(b)), cmp.Compare(t.pos.at(a), t.pos.at(b)))
	})
	for i := 1; i < len(rows); i++ {
		switch a, b := rows[i-1], rows[i]; {
		case t.key.at(a) != t.key.at(b) || d.topic.at(a) == d.topic.at(b):
		case t.pos.at(a) == t.pos.at(b):
			return 0, 1
		case t.pos.at(b)-t.pos.at(a) == max(t.count.at(a), 1):
			shared++
		default:
			apart++
		}
	}
	return shared, apart
}
