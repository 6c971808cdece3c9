package consumer

import (
	"time"

	"github.com/reseq/reseq/engine"
)

// Stats are a consumer's state and running totals.
type Stats struct {
	Backlog     int           // unfinished messages, those that are running, held or parked too
	OldestAge   time.Duration // of those, since it was pushed
	Uncommitted int           // the backlog, and what is finished behind it
	Running     int           // calls, less those in Hung
	Held        int           // by Reorder
	Parked      int
	SlowKeys    int
	// Hung has the calls that timed out or outlasted a revoke, and have not returned.
	Hung []HungCall

	Received     uint64
	Handled      uint64
	DeadLettered uint64 // gaps too
	Duplicates   uint64 // not handled, as their offset or position was finished before
	Late         uint64
	Gaps         uint64
	Failures     uint64 // of any call
	LastFailure  error
}

// HungCall names a call that was given up.
type HungCall struct {
	Partition Partition
	Offset    int64
	Key       string
	Age       time.Duration
}

// Stats costs by the partitions and the hung calls.
func (s *Scheduler[T]) Stats(now engine.Time) Stats {
	stats, now := s.stats, max(now, s.now)
	for _, a := range s.assigned {
		if stats.Uncommitted += a.uncommitted(); a.oldest != nil {
			stats.OldestAge = max(stats.OldestAge, now.Sub(a.oldest.arrived))
		}
	}
	for _, t := range s.givenUp {
		stats.Hung = append(stats.Hung, HungCall{t.Message.Partition, t.Message.Offset, t.Message.Key, now.Sub(t.started)})
	}
	return stats
}
