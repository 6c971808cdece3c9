package outbox

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// Stats are the state of the tables, and the totals of the relays that run on this Outbox.
type Stats struct {
	Backlog    int           // messages that wait for a relay
	OldestAge  time.Duration // of those, since Add
	Parked     int           // messages of parked keys
	ParkedKeys int

	Published uint64 // repeats too
	Failures  uint64 // messages that a Publisher failed at
}

type totals struct{ published, failures atomic.Uint64 }

// Stats counts the messages in the outbox, so it takes longer as the backlog grows.
func (o *Outbox) Stats(ctx context.Context) (Stats, error) {
	stats, milliseconds := Stats{Published: o.totals.published.Load(), Failures: o.totals.failures.Load()}, int64(0)
	query := o.tables.SQL("SELECT count(CASE WHEN shard >= 0 THEN 1 END), coalesce({NOW} - min(CASE WHEN shard >= 0 THEN added_at END), 0), " +
		"count(CASE WHEN shard < 0 THEN 1 END), (SELECT count(*) FROM (SELECT DISTINCT topic, message_key FROM {outbox} WHERE shard < 0) AS parked) FROM {outbox}")
	if err := o.tables.DB.QueryRowContext(ctx, query).Scan(&stats.Backlog, &milliseconds, &stats.Parked, &stats.ParkedKeys); err != nil {
		return stats, fmt.Errorf("outbox: counting the messages: %w", err)
	}
	stats.OldestAge = time.Duration(milliseconds) * time.Millisecond
	return stats, nil
}
