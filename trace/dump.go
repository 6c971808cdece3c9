package trace

import (
	"cmp"
	"slices"
)

// topics are those of the rows of a dump of Kafka.
type topics struct {
	labels
	ofRow series[uint32]
}

// keyInTopic is unique, as the name of a topic has no slash.
func keyInTopic(topic, key string) string {
	if key == "" {
		return topic
	}
	return topic + "/" + key
}

// splitKeys gives each topic its own keys, unless their positions count across the topics.
func (d *topics) splitKeys(t *Trace) error {
	if len(d.names) <= 1 {
		return nil
	}
	if shared, apart := d.countersOfTopics(t); shared >= apart {
		if shared > 0 {
			t.notef("the %d topics are taken together, as the positions count across them", len(d.names))
		}
		return nil
	}
	var keys labels
	var split series[uint32]
	for i := range uint32(t.len) {
		name := d.names[d.ofRow.at(i)]
		if len(t.Keys) > 0 {
			name = keyInTopic(name, t.Keys[t.key.at(i)])
		}
		key, err := keys.number(name)
		if err != nil {
			return err
		}
		split.set(int(i), key)
	}
	t.Keys, t.key = keys.names, split
	t.notef("each of the %d topics has its own keys", len(d.names))
	return nil
}

// countersOfTopics counts the evidence where a key's positions, in order, change topic. A shared counter steps on there.
// Separate ones jump, or have the same position, which settles it.
func (d *topics) countersOfTopics(t *Trace) (shared, apart int) {
	rows := make([]uint32, t.len)
	for i := range rows {
		rows[i] = uint32(i)
	}
	slices.SortFunc(rows, func(a, b uint32) int {
		return cmp.Or(cmp.Compare(t.key.at(a), t.key.at(b)), cmp.Compare(t.pos.at(a), t.pos.at(b)))
	})
	for i := 1; i < len(rows); i++ {
		switch a, b := rows[i-1], rows[i]; {
		case t.key.at(a) != t.key.at(b) || d.ofRow.at(a) == d.ofRow.at(b):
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
