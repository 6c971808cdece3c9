// Package outbox carries messages from one database to another, in order by key and with each effect once.
// An [Outbox] takes them in the sender's transaction, its relay publishes them, and an [Inbox]
// applies them in the receiver's transaction. It works on PostgreSQL, MySQL and SQLite, and imports no driver.
package outbox

import (
	"context"
	"slices"

	"github.com/reseq/reseq/adapters/internal/tables"
	"github.com/reseq/reseq/adapters/sqlstore"
)

// Message is one event or command.
type Message struct {
	Topic   string            // at most 255 bytes
	Key     string            // at most 1,000 bytes, and compared as bytes
	Payload []byte            // with the headers, at most 8 MiB
	Headers map[string]string // at most 1,000
	// Pos counts the key's messages in its topic from 1, in the order of their commits. Add ignores it.
	Pos uint64
}

// Outbox is the sender's tables. Any goroutine may use it.
type Outbox struct {
	tables *tables.Set
	add    []addStatement
	totals totals
}

// New checks the database's settings, and does not connect.
func New(database sqlstore.Database) (*Outbox, error) {
	set, err := tables.Open(database.DB, database.Dialect, database.Prefix)
	if err != nil {
		return nil, err
	}
	return &Outbox{tables: set, add: addStatements(set)}, nil
}

// CreateTables makes the tables unless they are there.
func (o *Outbox) CreateTables(ctx context.Context) error { return o.tables.Create(ctx, o.schema()) }

// TablesSQL returns what CreateTables runs, for your own migrations.
func (o *Outbox) TablesSQL() string { return o.tables.Script(o.schema()) }

func (o *Outbox) schema() tables.Schema {
	t := o.tables
	return tables.Schema{Name: "outbox", Version: 1, Statements: slices.Concat(
		t.Table("outbox", "id {SERIAL}, shard integer NOT NULL, topic {NAME} NOT NULL, message_key {KEY} NOT NULL, pos bigint NOT NULL, "+
			"headers {BYTES} NOT NULL, payload {BYTES} NOT NULL, added_at bigint NOT NULL, refusal {BYTES}", "shard, id"),
		t.Table("outbox_keys", "topic {NAME}, message_key {KEY}, last_pos bigint NOT NULL, parked boolean NOT NULL DEFAULT false, PRIMARY KEY (topic, message_key)"),
		t.Table("outbox_shards", "shard integer PRIMARY KEY, relay varchar(64) NOT NULL, expires_at bigint NOT NULL"),
		t.Table("outbox_relays", "relay varchar(64) PRIMARY KEY, expires_at bigint NOT NULL"),
	)}
}
