package outbox_test

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/reseq/reseq/adapters/internal/testdb"
	"github.com/reseq/reseq/adapters/outbox"
	"github.com/reseq/reseq/adapters/sqlstore"
	"github.com/reseq/reseq/engine/consumer"
)

func script(t *testing.T, name string) string {
	text, err := os.ReadFile("testdata/" + name + ".sql")
	succeed(t, err)
	return string(text)
}

func TestTablesAreThoseOfVersion1(t *testing.T) {
	for _, dialect := range []sqlstore.Dialect{sqlstore.Postgres, sqlstore.MySQL, sqlstore.SQLite} {
		d := sqlstore.Database{Dialect: dialect}
		equal(t, must(outbox.New(d)).TablesSQL()+must(outbox.NewInbox(d, "any")).TablesSQL(), script(t, string(dialect)+"-1"))
	}
}

func TestRowsOfVersion1AreRead(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d sqlstore.Database) {
		rows := script(t, "rows-1")
		if d.Dialect == sqlstore.SQLite { // which tells text from bytes
			parts := strings.Split(rows, "'")
			for i := 1; i < len(parts); i += 2 {
				parts[i] = fmt.Sprintf("x'%x'", parts[i])
			}
			rows = strings.Join(parts, "")
		}
		prefixed := strings.NewReplacer("INDEX IF NOT EXISTS reseq_", "INDEX IF NOT EXISTS reseq_", "INDEX reseq_", "INDEX reseq_", "reseq_", cmp.Or(d.Prefix, "reseq_"))
		for statement := range strings.Lines(prefixed.Replace(script(t, string(d.Dialect)+"-1") + rows)) {
			testdb.Exec(t, d, statement)
		}
		s, broker, in := newSender(t, d), newRecorder(t), must(outbox.NewInbox(d, "billing"))
		succeed(t, in.CreateTables(t.Context()))
		broker.last[[2]string{"orders", "a"}] = 6
		s.send("a", "parked")
		var shards int
		succeed(t, d.DB.QueryRowContext(t.Context(), prefixed.Replace("SELECT count(DISTINCT shard) FROM reseq_outbox")).Scan(&shards))
		equal(t, shards, 2) // each key's new row is in the shard of its old one
		s.startRelay(broker.publish, outbox.RelayConfig{})
		broker.has("a", 8)
		equal(t, broker.stored[0], outbox.Message{Topic: "orders", Key: "a", Pos: 7, Payload: []byte("paid"), Headers: map[string]string{"by": "card & cash"}})
		equal(t, must(s.Parked(t.Context())), []outbox.ParkedKey{{Topic: "orders", Key: "parked", Pos: 1, Cause: "too large", Waiting: 2}})
		equal(t, must(in.Reorder().Positions.Load(t.Context(), "orders", "a")), consumer.Progress{Next: 7, Horizon: 1, Skipped: []consumer.Range[uint64]{{First: 3, End: 5}}})
		equal(t, must(in.Once(t.Context(), "id-1", func(*sql.Tx) error { return nil })), false)

		testdb.Exec(t, d, prefixed.Replace("UPDATE reseq_schema_versions SET version = 2"))
		equal(t, fmt.Sprint(s.CreateTables(t.Context())), "outbox: the tables have version 2, and this release knows only version 1")
	})
}

func TestSeveralProcessesCreateTheTablesAtOnce(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, d sqlstore.Database) {
		succeed(t, d.DB.PingContext(t.Context()))
		var group sync.WaitGroup
		for range 6 {
			group.Go(func() {
				if err := must(outbox.New(d)).CreateTables(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
	})
}

func TestOrderSurvivesADumpAndRestore(t *testing.T) {
	t.Parallel()
	testdb.EachRestored(t, func(t *testing.T, d sqlstore.Database, dumpAndRestore func()) {
		const binary = "\x00\xff'"
		s, broker, r := newSender(t, d), newRecorder(t), newReceiver(t, d)
		s.send("a", binary, "a")
		stop := s.startRelay(broker.publish, outbox.RelayConfig{})
		s.drains()
		stop()
		s.send("a", "a")
		r.consume(consumer.Config{Reorder: r.Reorder()}, at(1, 2))
		isNew := func() bool { return must(r.Once(t.Context(), binary, func(*sql.Tx) error { return nil })) }
		equal(t, isNew(), true)

		dumpAndRestore()
		s.send(binary, "a")
		s.startRelay(broker.publish, outbox.RelayConfig{})
		broker.has("a", 5)
		broker.has(binary, 2)
		r.consume(consumer.Config{Reorder: r.Reorder()}, at(4, 2, 1, 3))
		equal(t, r.digits(0), 1234)
		equal(t, isNew(), false)
	})
}
