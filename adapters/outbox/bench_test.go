package outbox_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reseq/reseq/adapters/internal/tables"
	"github.com/reseq/reseq/adapters/internal/testdb"
	"github.com/reseq/reseq/adapters/outbox"
	"github.com/reseq/reseq/adapters/sqlstore"
)

const (
	benchKeys    = 10_000
	benchPayload = 200
	benchBatch   = 1000
)

// plainTable is the rivals': the same columns, with no position, no shard and one index.
func plainTable(b *testing.B, d sqlstore.Database) string {
	name := d.Prefix + "plain"
	testdb.Exec(b, d, "CREATE TABLE "+name+" (id bigserial PRIMARY KEY, topic bytea NOT NULL, message_key bytea NOT NULL, headers bytea NOT NULL, payload bytea NOT NULL)")
	return name
}

// BenchmarkAdd gives each round a transaction of either kind.
func BenchmarkAdd(b *testing.B) {
	d := testdb.Open(b, "postgres")
	s, insert := newSender(b, d), "INSERT INTO "+plainTable(b, d)+" (topic, message_key, headers, payload) VALUES ($1, $2, $3, $4)"
	var added, inserted time.Duration
	m := outbox.Message{Topic: "orders", Payload: make([]byte, benchPayload)}
	for round := 0; b.Loop(); round++ {
		m.Key = fmt.Sprint("order-", round*7919%benchKeys)
		start := time.Now()
		succeed(b, s.begin(m).Commit())
		middle := time.Now()
		tx := must(d.DB.BeginTx(b.Context(), nil))
		must(tx.ExecContext(b.Context(), insert, []byte(m.Topic), []byte(m.Key), []byte{}, m.Payload))
		succeed(b, tx.Commit())
		added, inserted = added+middle.Sub(start), inserted+time.Since(middle)
	}
	equal(b, s.stats().Backlog, b.N)
	b.ReportMetric(float64(added.Microseconds())/float64(b.N), "µs/add")
	b.ReportMetric(float64(added)/float64(inserted), "x-insert")
}

// BenchmarkDrain empties a full table, in each round by the relay and by pollers, into a broker that takes no time.
func BenchmarkDrain(b *testing.B) {
	for _, rows := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint("rows=", rows), func(b *testing.B) {
			var relayed, polled, polledByTwo time.Duration
			for b.Loop() {
				d := testdb.Open(b, "postgres")
				relayed += drainByRelay(b, d, rows)
				polled += drainByPollers(b, d, rows, 1)
				polledByTwo += drainByPollers(b, d, rows, 2)
			}
			b.ReportMetric(float64(b.N*rows)/relayed.Seconds(), "rows/s")
			b.ReportMetric(float64(polled)/float64(relayed), "x-poller")
			b.ReportMetric(float64(polledByTwo)/float64(relayed), "x-two-pollers")
		})
	}
}

func fill(b *testing.B, d sqlstore.Database, table, columns, values string, rows int) {
	testdb.Exec(b, d, fmt.Sprintf("INSERT INTO %s (topic, message_key, headers, payload%s) SELECT 'orders', k, '', p%s FROM "+
		"(SELECT i, convert_to('order-' || i * 7919 %% %d, 'UTF8') AS k FROM generate_series(0::bigint, %d) i) keyed, CAST(repeat('x', %d) AS bytea) p ORDER BY i",
		table, columns, values, benchKeys, rows-1, benchPayload))
	testdb.Exec(b, d, "VACUUM ANALYZE "+table)
	testdb.Exec(b, d, "CHECKPOINT")
}

func drainByRelay(b *testing.B, d sqlstore.Database, rows int) time.Duration {
	s := newSender(b, d)
	var keys []string
	for key := range benchKeys {
		keys = append(keys, fmt.Sprint("order-", key))
	}
	s.send(keys...) // to learn their shards
	testdb.Exec(b, d, fmt.Sprintf("CREATE TABLE %[1]sknown AS SELECT message_key AS name, shard FROM %[1]soutbox; CREATE INDEX ON %[1]sknown (name); TRUNCATE %[1]soutbox", d.Prefix))
	fill(b, d, d.Prefix+"outbox", ", shard, pos, added_at", fmt.Sprintf(", (SELECT shard FROM %sknown WHERE name = k), i / %d + 1, 0", d.Prefix, benchKeys), rows)

	last, count, done, start := map[string]uint64{}, 0, make(chan struct{}), time.Now()
	stop := s.startRelay(func(_ context.Context, batch []outbox.Message) []error {
		for _, m := range batch {
			if last[m.Key]++; last[m.Key] != m.Pos {
				b.Errorf("key %s has position %d in place of %d", m.Key, m.Pos, last[m.Key])
			}
		}
		if count += len(batch); count == rows {
			close(done)
		}
		return make([]error, len(batch))
	}, outbox.RelayConfig{Batch: benchBatch})
	<-done
	stop()
	took := time.Since(start)
	equal(b, s.stats().Backlog, 0)
	testdb.Exec(b, d, "TRUNCATE "+d.Prefix+"outbox") // or its vacuum would slow the next contender
	return took
}

// drainByPollers has each lock, read and delete a batch in one statement, and commit once it is published.
func drainByPollers(b *testing.B, d sqlstore.Database, rows, pollers int) time.Duration {
	table := plainTable(b, d)
	fill(b, d, table, "", "", rows)
	query := fmt.Sprintf("DELETE FROM %[1]s WHERE id = ANY (ARRAY(SELECT id FROM %[1]s ORDER BY id LIMIT %d FOR UPDATE SKIP LOCKED)) RETURNING topic, message_key, headers, payload", table, benchBatch)
	type polled struct {
		outbox.Message
		headers string
	}
	var count atomic.Int64
	var group sync.WaitGroup
	start := time.Now()
	for range pollers {
		group.Go(func() {
			for range rows / benchBatch / pollers {
				tx := must(d.DB.BeginTx(b.Context(), nil))
				batch := must(tables.Collect(b.Context(), tx, func(m *polled) []any { return []any{&m.Topic, &m.Key, &m.headers, &m.Payload} }, query))
				count.Add(int64(len(batch)))
				check(tx.Commit())
			}
		})
	}
	group.Wait()
	took := time.Since(start)
	equal(b, count.Load(), int64(rows))
	testdb.Exec(b, d, "DROP TABLE "+table)
	return took
}

// BenchmarkLatency commits a message each millisecond, on 8 connections. Its clock starts before the commit does.
func BenchmarkLatency(b *testing.B) {
	const writers, count = 8, 10_000
	s := newSender(b, testdb.Open(b, "postgres"))
	committing, published := make([]time.Time, count), make([]time.Time, count)
	var waits []time.Duration
	for b.Loop() {
		stop := s.startRelay(func(_ context.Context, batch []outbox.Message) []error {
			for _, m := range batch {
				published[binary.BigEndian.Uint32(m.Payload)] = time.Now()
			}
			return make([]error, len(batch))
		}, outbox.RelayConfig{})
		var group sync.WaitGroup
		start := time.Now()
		for writer := range writers {
			group.Go(func() {
				for i := writer; i < count; i += writers {
					time.Sleep(time.Until(start.Add(time.Duration(i) * time.Millisecond)))
					m := outbox.Message{Topic: "orders", Key: fmt.Sprint("order-", i%1000), Payload: make([]byte, benchPayload)}
					binary.BigEndian.PutUint32(m.Payload, uint32(i))
					tx := s.begin(m)
					committing[i] = time.Now()
					succeed(b, tx.Commit())
				}
			})
		}
		group.Wait()
		b.ReportMetric(count/time.Since(start).Seconds(), "msg/s")
		s.drains()
		stop()
		for i := range count {
			waits = append(waits, published[i].Sub(committing[i]))
		}
	}
	slices.Sort(waits)
	equal(b, waits[0] > 0, true)
	b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "p99-ms")
}
