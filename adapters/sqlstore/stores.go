package sqlstore

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reseq/reseq/adapters/internal/tables"
)

// Stores are those of one owner, such as a consumer group. Any goroutine or process may use them.
// Each call of a store is one atomic step, and an outage is an error, never "not seen".
type Stores struct {
	tables *tables.Set
	owner  []byte
}

// New checks the database's settings, and does not connect. Owners share the tables, and see nothing of each other.
// The producers and consumers that use one version service give it the same owner.
func New(database Database, owner string) (*Stores, error) {
	set, err := tables.Open(database.DB, database.Dialect, database.Prefix)
	if err != nil {
		return nil, err
	}
	if owner == "" || len(owner) > tables.MaxName {
		return nil, fmt.Errorf("sqlstore: the owner's name has %d bytes; it must have 1 to %d", len(owner), tables.MaxName)
	}
	return &Stores{set, []byte(owner)}, nil
}

// CreateTables makes the tables of all stores unless they are there.
func (s *Stores) CreateTables(ctx context.Context) error { return s.tables.Create(ctx, s.schema()) }

// TablesSQL returns what CreateTables runs, for your own migrations.
func (s *Stores) TablesSQL() string { return s.tables.Script(s.schema()) }

func (s *Stores) schema() tables.Schema {
	const (
		topicKey = "owner {NAME} NOT NULL, topic {NAME} NOT NULL, message_key {KEY} NOT NULL, "
		versions = "owner {NAME}, message_key {KEY}, field {NAME}, version bigint NOT NULL, PRIMARY KEY (owner, message_key, field)"
		primary  = ", PRIMARY KEY (" + topicKeyColumns + ")"
	)
	t := s.tables
	return tables.Schema{Name: "sqlstore", Version: 1, Statements: slices.Concat(
		t.Table("ids", "owner {NAME}, message_id {KEY}, token bigint NOT NULL, finished boolean NOT NULL, expires_at bigint NOT NULL, PRIMARY KEY (owner, message_id)", "owner, expires_at"),
		t.Table("applied_versions", versions),
		t.Table("given_versions", versions),
		t.Table("states", "owner {NAME}, message_key {KEY}, state {BYTES} NOT NULL, PRIMARY KEY (owner, message_key)"),
		t.Table("events", "owner {NAME}, message_key {KEY}, version bigint, event {BYTES} NOT NULL, PRIMARY KEY (owner, message_key, version)"),
		t.Table("positions", topicKey+"next_pos bigint NOT NULL, horizon bigint NOT NULL, skipped {BYTES} NOT NULL"+primary),
		t.Table("letters", "id {SERIAL}, "+topicKey+"partition_number bigint NOT NULL, message_offset bigint NOT NULL, pos bigint NOT NULL, "+
			"message {BYTES} NOT NULL, cause {BYTES} NOT NULL", topicKeyColumns),
		t.Table("letter_keys", topicKey+"whole_topic {BYTES} NOT NULL, whole_key {BYTES} NOT NULL, letters bigint NOT NULL"+primary),
		t.Table("letter_leases", topicKey+"holder {BYTES} NOT NULL, expires_at bigint NOT NULL"+primary),
	)}
}

const (
	topicKeyColumns = "owner, topic, message_key"
	whereTopicKey   = " WHERE owner = ? AND topic = ? AND message_key = ?"
	whereKey        = " WHERE owner = ? AND message_key = ?"
)

// topicKey returns the values of topicKeyColumns, and then the others.
func (s *Stores) topicKey(topic, key string, others ...any) []any {
	return append([]any{s.owner, fitName(topic), fitKey(key)}, others...)
}

func fitName(name string) []byte { return fit(name, tables.MaxName) }
func fitKey(key string) []byte   { return fit(key, tables.MaxKey) }

// fit ends a value that fills its column, or is longer, with its hash. So no length of key stops
// a consumer, and no shorter value can be taken for a long one.
func fit(value string, width int) []byte {
	if len(value) < width {
		return tables.Bytes(value)
	}
	sum := sha256.Sum256([]byte(value))
	return append([]byte(value[:width-len(sum)]), sum[:]...)
}

// change reports whether a statement affected a row. MySQL may not count one that keeps its values.
func (s *Stores) change(ctx context.Context, statement string, args ...any) (bool, error) {
	return tables.Changed(s.tables.DB.ExecContext(ctx, statement, args...))
}

// orAbsent takes the result of a Scan, for which no row is no error.
func orAbsent(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

// ifHigher assigns the inserted values to columns of a row that is there, if the rising column, which it assigns too, rises.
// A bigint holds a uint64's bits, so those from 2⁶³ are negative, and the order turns where the signs differ.
func (s *Stores) ifHigher(table, rising string, others ...string) (assignments string) {
	inserted := func(column string) string {
		return tables.Pick(s.tables, "excluded."+column, "VALUES("+column+")", "excluded."+column)
	}
	rises := fmt.Sprintf("(%[1]s < %[2]s) <> ((%[1]s < 0) <> (%[2]s < 0))", table+"."+rising, inserted(rising))
	assign := func(column string) string {
		return fmt.Sprintf("%s = CASE WHEN %s THEN %s ELSE %s.%[1]s END", column, rises, inserted(column), table)
	}
	for _, column := range others {
		assignments += assign(column) + ", "
	}
	return assignments + assign(rising) // last, as in MySQL each assignment sees those before it
}

// millis rounds up.
func millis(d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}
