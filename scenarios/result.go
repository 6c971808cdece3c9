package scenarios

import (
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/eventtime"
)

// Kind is a kind of [Event], by the name that the command prints.
type Kind string

// A Push is reported after the events that it caused. Remove and Crowded are
// those of [engine.KeyedHandler].
const (
	Push    Kind = "push"
	Send    Kind = "send"
	Drop    Kind = "drop"
	Skip    Kind = "skip"
	Restart Kind = "restart"
	Remove  Kind = "remove"
	Crowded Kind = "crowded"
)

// Event is one thing that happened in a replay.
type Event struct {
	At   engine.Time
	Kind Kind
	// Pos is for the order by position. In a Restart and a Remove, it is the next one.
	Pos uint64
	// EventTime is the message's Origin. In a sorter's Restart, it is where the watermark returns to.
	EventTime engine.Time
	Count     uint64 // of positions pushed, sent, dropped or skipped; a Send leaves out those of its range that came before
	Payload   uint64
	Waited    time.Duration
	Key       uint32
	Reason    engine.Reason
}

// Result sums up a replay.
type Result struct {
	engine.KeyedStats
	Wait Waits

	// Drops are the messages that came and of which no copy was sent, whatever reason the engine gave. DroppedOutliers
	// are those of them that were outliers. Distinct is the Drops and the different messages that were sent, and
	// Repeats is how many of those were sent again. By position, an outlier that was sent is in none of them.
	// With ranges, all four count positions.
	Drops, DroppedOutliers, Distinct, Repeats uint64

	// Stuck has the keys that held messages or had gaps after the last arrival, those that had waited longest first.
	Stuck     []StuckKey
	Snapshots int
	Sorter    SorterResult // only by time
}

// SorterResult has the totals that only a sorter has.
type SorterResult struct {
	eventtime.Stats
	Announced int // senders
	// After the last arrival, the sender that held the watermark back, if there were several, and the messages held.
	Slowest   *string
	HeldAtEnd int
}

// StuckKey is a key and what it is missing.
type StuckKey struct {
	Key  uint32
	Gaps []engine.Gap
}

// Waits describes how long the sent messages waited, those sent at once included.
// Mean and Max are exact, and the percentiles are within 0.1%.
type Waits struct {
	Mean, P50, P99, P999, Max time.Duration
}
