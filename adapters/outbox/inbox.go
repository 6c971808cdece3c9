package outbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/reseq/reseq/adapters/internal/tables"
	"github.com/reseq/reseq/adapters/sqlstore"
	"github.com/reseq/reseq/engine/consumer"
)

// Inbox records what a receiver has applied, in the transaction that applies it. Any goroutine or process may use it.
type Inbox struct {
	tables   *tables.Set
	receiver []byte
	sql      struct{ start, advance, load, save, addID, pruneIDs string }
}

// NewInbox returns the inbox of a receiver, such as a consumer group. Receivers share the tables, and each applies every message.
func NewInbox(database sqlstore.Database, receiver string) (*Inbox, error) {
	t, err := tables.Open(database.DB, database.Dialect, database.Prefix)
	if err != nil {
		return nil, err
	}
	if receiver == "" || len(receiver) > tables.MaxName {
		return nil, fmt.Errorf("outbox: the receiver's name has %d bytes; it must have 1 to %d", len(receiver), tables.MaxName)
	}
	in := &Inbox{tables: t, receiver: []byte(receiver)}
	const key = "receiver = ? AND topic = ? AND message_key = ?"
	in.sql.start = t.InsertNew("{inbox} (next_pos, gaps, receiver, topic, message_key) VALUES (?, ?, ?, ?, ?)")
	in.sql.advance = t.SQL("UPDATE {inbox} SET next_pos = next_pos + 1 WHERE next_pos = ? AND " + key)
	in.sql.load = t.SQL("SELECT next_pos, gaps FROM {inbox} WHERE " + key)
	in.sql.save = t.SQL("UPDATE {inbox} SET next_pos = ?, gaps = ? WHERE " + key + " AND next_pos < ?")
	in.sql.addID = t.InsertNew("{inbox_ids} (receiver, message_id, applied_at) VALUES (?, ?, {NOW})")
	in.sql.pruneIDs = t.SQL("DELETE FROM {inbox_ids} WHERE receiver = ? AND applied_at < {NOW} - ?")
	return in, nil
}

// CreateTables makes the tables unless they are there.
func (in *Inbox) CreateTables(ctx context.Context) error { return in.tables.Create(ctx, in.schema()) }

// TablesSQL returns what CreateTables runs, for your own migrations.
func (in *Inbox) TablesSQL() string { return in.tables.Script(in.schema()) }

func (in *Inbox) schema() tables.Schema {
	return tables.Schema{Name: "inbox", Version: 1, Statements: slices.Concat(
		in.tables.Table("inbox", "receiver {NAME}, topic {NAME}, message_key {KEY}, next_pos bigint NOT NULL, gaps {BYTES} NOT NULL, PRIMARY KEY (receiver, topic, message_key)"),
		in.tables.Table("inbox_ids", "receiver {NAME}, message_id {KEY}, applied_at bigint NOT NULL, PRIMARY KEY (receiver, message_id)", "receiver, applied_at"),
	)}
}

// Handler returns a consumer's handler that runs apply through [Inbox.Do]. Give that consumer [Inbox.Reorder] too.
func Handler[T any](in *Inbox, apply func(context.Context, *sql.Tx, consumer.Message[T]) error) func(context.Context, consumer.Message[T]) error {
	return func(ctx context.Context, m consumer.Message[T]) error {
		applied, err := in.Do(ctx, m.Partition.Topic, m.Key, m.Pos, func(tx *sql.Tx) error { return apply(ctx, tx, m) })
		if err == nil && !applied && m.Redriven {
			return fmt.Errorf("outbox: %w: the key has gone on without this dead letter, which Divert would have prevented: %w", consumer.ErrLate, consumer.ErrPermanent)
		}
		return err
	}
}

// Do runs apply in a transaction that also moves the key to this position from the one before. Positions start at 1.
// For a repeat it returns false and nil, and for a message whose predecessor is not applied yet, [consumer.ErrEarly].
// A failure to reach the database before apply is called is a [consumer.RetryAfter].
func (in *Inbox) Do(ctx context.Context, topic, key string, pos uint64, apply func(*sql.Tx) error) (applied bool, err error) {
	if key == "" || pos == 0 || pos >= math.MaxInt64 {
		return false, fmt.Errorf("outbox: %w: the message has key %.100q and position %d; an inbox needs a key and a position from 1, which an adapter reads only under Config.Reorder",
			consumer.ErrPermanent, key, pos)
	}
	if err := checkLengths(topic, key); err != nil {
		return false, fmt.Errorf("outbox: %w", err)
	}
	statement, args := in.sql.advance, []any{int64(pos)}
	if pos == 1 {
		statement, args = in.sql.start, []any{2, []byte{}}
	}
	if applied, err = in.applyIf(ctx, apply, statement, append(args, in.receiver, tables.Bytes(topic), []byte(key))...); applied || err != nil {
		return applied, err
	}
	progress, err := positions{in}.Load(ctx, topic, key)
	switch next := max(progress.Next, 1); {
	case err != nil:
		return false, consumer.RetryAfter(0, err)
	case pos == next:
		return false, consumer.RetryAfter(0, errors.New("outbox: another process has just applied the key's previous message"))
	case pos > next:
		return false, fmt.Errorf("%w: it has position %d, and %d is next", consumer.ErrEarly, pos, next)
	}
	return false, nil
}

// Once is Do for a message that has only an id, of at most 1,000 bytes. It keeps no order.
func (in *Inbox) Once(ctx context.Context, id string, apply func(*sql.Tx) error) (applied bool, err error) {
	if id == "" || len(id) > tables.MaxKey {
		return false, fmt.Errorf("outbox: %w: the message id has %d bytes; it must have 1 to %d", consumer.ErrPermanent, len(id), tables.MaxKey)
	}
	return in.applyIf(ctx, apply, in.sql.addID, in.receiver, []byte(id))
}

// PruneIDs forgets the ids that Once applied longer ago than the retention. Choose one above your broker's latest redelivery.
func (in *Inbox) PruneIDs(ctx context.Context, retention time.Duration) error {
	if retention <= 0 {
		return fmt.Errorf("outbox: the retention is %v; it must be positive", retention)
	}
	if _, err := in.tables.DB.ExecContext(ctx, in.sql.pruneIDs, in.receiver, retention.Milliseconds()); err != nil {
		return fmt.Errorf("outbox: pruning ids: %w", err)
	}
	return nil
}

// applyIf runs apply only if the statement changes a row. That locks the row, so of two owners one waits, and then changes nothing.
func (in *Inbox) applyIf(ctx context.Context, apply func(*sql.Tx) error, statement string, args ...any) (isNew bool, err error) {
	err = in.tables.Transact(ctx, func(tx *sql.Tx) (err error) {
		if isNew, err = tables.Changed(tx.ExecContext(ctx, statement, args...)); !isNew {
			return err
		}
		return apply(tx)
	})
	if err != nil && !isNew {
		return false, consumer.RetryAfter(0, fmt.Errorf("outbox: recording a message in the inbox: %w", err))
	}
	return isNew && err == nil, err
}
