package prometheus

import (
	"context"
	"time"

	prom "github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"

	"github.com/reseq/reseq/adapters/outbox"
)

// outboxTimeout is well below the 10 s that Prometheus gives a scrape by default.
const outboxTimeout = 3 * time.Second

// NewOutboxCollector takes the value of the label "name", and the Stats method of an [outbox.Outbox].
// If that fails or takes over 3 s, the outbox's only metric is reseq_outbox_up, at 0, and the scrape goes on.
func NewOutboxCollector(name string, stats func(context.Context) (outbox.Stats, error)) prom.Collector {
	reader := &outboxReader{stats: stats}
	return newStatsCollector("outbox", name, reading(reader.read, writeOutbox))
}

// outboxReader has one query at a time, so that scrapes do not pile them up on a database that hangs.
type outboxReader struct {
	stats   func(context.Context) (outbox.Stats, error)
	queries singleflight.Group
}

// read returns nil if there are no stats in time. It does not wait for a driver that ignores its context.
func (r *outboxReader) read() *outbox.Stats {
	query := r.queries.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), outboxTimeout)
		defer cancel()
		return r.stats(ctx)
	})
	select {
	case result := <-query:
		if stats, ok := result.Val.(outbox.Stats); ok && result.Err == nil {
			return &stats
		}
	case <-time.After(outboxTimeout):
	}
	return nil
}

func writeOutbox(s *scrape, stats *outbox.Stats) {
	up := 1.0
	if stats == nil {
		up, stats = 0, &outbox.Stats{}
	}
	s.gauge("up", "1 if the database gave the outbox's stats in time, and 0 if not.", up)
	if up == 0 && s.metrics != nil { // zeros would say that nothing waits
		return
	}
	s.gauge("backlog", "Messages that wait for a relay.", float64(stats.Backlog))
	s.gauge("oldest_age_seconds", "Time since the oldest message of the backlog was added.", stats.OldestAge.Seconds())
	s.gauge("parked", "Messages of parked keys.", float64(stats.Parked))
	s.gauge("parked_keys", "Keys whose next message the broker has refused for good.", float64(stats.ParkedKeys))
	s.counter("published_total", "Messages that this process's relays published, repeats too.", stats.Published)
	s.counter("failures_total", "Messages that this process's relays failed to publish. Each attempt counts.", stats.Failures)
}
