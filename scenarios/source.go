// Package scenarios opens workloads, simulated or recorded, and replays them
// through the engine in virtual time.
package scenarios

import (
	"iter"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/extra"
)

// Message is one arrival, as the receiver sees it.
type Message struct {
	Pos             uint64
	Origin, Arrival engine.Time // when it was sent, or Arrival if that is unknown; and when it came
	// Payload differs for each message. Its low 28 bits are the message's [Size].
	Payload uint64
	// Count is read only if the source is Counted. See [Source.Covers].
	Count uint64

	Key   uint32 // an index into [Source].Keys
	Epoch uint32
	First uint64 // where the numbering of this key and epoch starts

	Partition, Worker uint32 // indexes into [Source].Partitions and Workers
}

const (
	sizeBits = 28
	maxSize  = 1<<sizeBits - 1
)

func payload(serial int64, size uint32) uint64 { return uint64(serial)<<sizeBits | uint64(size) }

// Size returns the bytes that a message stands for.
func Size[V Value](value V) int { return int(value[0] & maxSize) }

// Value is what carries a message's payload through an engine, in its first
// word: 8 bytes to 1 KiB.
type Value interface {
	[1]uint64 | [2]uint64 | [4]uint64 | [8]uint64 | [16]uint64 | [32]uint64 | [64]uint64 | [128]uint64
}

// Source is a stream of messages, with the settings to run it under.
// [Open] makes one, and so can a program with a workload of its own.
type Source struct {
	Name        string
	Description string
	// Messages yields the same messages each time, in order of arrival.
	Messages iter.Seq[Message]
	Keys     []string // may be empty if there is only one, and may leave out those with no message
	// Partitions and Workers are those that a trace names, if any.
	Partitions, Workers []string
	// Notes say how a trace was read.
	Notes []string
	// Wrap, unless zero, is the bits of a counter from which the positions have been unwrapped.
	Wrap int
	// Counted says that each of Messages is a range of Count positions, or a heartbeat.
	Counted bool

	// Keyed runs it on an [engine.Keyed], where each key starts at its messages'
	// First unless Config.Join is set. Otherwise only Config.Config counts.
	Keyed  bool
	Config engine.KeyedConfig
	// Changes are in order of time.
	Changes []Change
	// Reseed returns a scenario's messages under the seed so many after its own. It is nil for a trace.
	Reseed func(step uint64) iter.Seq[Message]
	// SnapshotEvery, unless zero, makes a replay carry on in a restored engine so often.
	SnapshotEvery time.Duration

	timing  extra.Timing
	reading extra.Reading
}

// Change sets another MaxWait, some time After the first arrival.
type Change struct{ After, MaxWait time.Duration }

// Covers returns how many positions m covers, from m.Pos on: 1, unless the source is Counted.
// With 0, m is no message but a heartbeat, which announces m.Pos as the sender's next.
func (s *Source) Covers(m Message) uint64 {
	if s.Counted {
		return m.Count
	}
	return 1
}

// KeyName returns the name of a message's key, or "".
func (s *Source) KeyName(key uint32) string {
	if int(key) < len(s.Keys) {
		return s.Keys[key]
	}
	return ""
}
