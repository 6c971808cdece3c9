package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/reseq/reseq/adapters/internal/tables"
	"github.com/reseq/reseq/engine/consumer"
)

// Letters returns a store for [consumer.Divert].
func (s *Stores) Letters() consumer.LetterStore {
	const letterColumns = "partition_number, message_offset, pos, message, cause"
	t := s.tables
	return &letters{
		Stores: s,
		divert: t.SQL("INSERT INTO {letter_keys} (" + topicKeyColumns + ", whole_topic, whole_key, letters) VALUES (?, ?, ?, ?, ?, 1)" +
			t.OnConflict(topicKeyColumns) + "letters = {letter_keys}.letters + 1"),
		countUp:   t.SQL("UPDATE {letter_keys} SET letters = letters + 1" + whereTopicKey),
		countDown: t.SQL("UPDATE {letter_keys} SET letters = letters - 1" + whereTopicKey),
		release:   t.SQL("DELETE FROM {letter_keys}" + whereTopicKey + " AND letters = 0"),
		count:     t.SQL("SELECT letters FROM {letter_keys}" + whereTopicKey),
		keys:      t.SQL("SELECT whole_topic, whole_key, letters FROM {letter_keys} WHERE owner = ?"),

		insert: t.SQL("INSERT INTO {letters} (" + topicKeyColumns + ", " + letterColumns + ") VALUES (?, ?, ?, ?, ?, ?, ?, ?)"),
		remove: t.SQL("DELETE FROM {letters}" + whereTopicKey + " AND id = ?"),
		load:   t.SQL("SELECT id, " + letterColumns + " FROM {letters}" + whereTopicKey + " ORDER BY id"),

		leaseNew:    t.InsertNew("{letter_leases} (" + topicKeyColumns + ", holder, expires_at) VALUES (?, ?, ?, ?, {NOW} + ?)"),
		leaseOld:    t.SQL("UPDATE {letter_leases} SET holder = ?, expires_at = {NOW} + ?" + whereTopicKey + " AND (holder = ? OR expires_at <= {NOW})"),
		endLease:    t.SQL("DELETE FROM {letter_leases}" + whereTopicKey + " AND (holder = ? OR expires_at <= {NOW})"),
		leaseHolder: t.SQL("SELECT holder FROM {letter_leases}" + whereTopicKey + " AND expires_at > {NOW}"),
	}
}

// A key has a row in letter_keys just while it has letters. Whatever adds or removes one locks that row,
// and draws an id only then, so a key's ids rise in the order of their commits.
type letters struct {
	*Stores
	divert, countUp, countDown, release, count, keys string
	insert, remove, load                             string
	leaseNew, leaseOld, endLease, leaseHolder        string
}

func (s *letters) Add(ctx context.Context, l consumer.Letter) error {
	_, err := s.addIf(ctx, l, s.divert, tables.Bytes(l.Partition.Topic), tables.Bytes(l.Key))
	return err
}

func (s *letters) Follow(ctx context.Context, l consumer.Letter) (bool, error) {
	return s.addIf(ctx, l, s.countUp)
}

// addIf stores the letter if the statement counts it.
func (s *letters) addIf(ctx context.Context, l consumer.Letter, statement string, args ...any) (counted bool, err error) {
	err = s.tables.Transact(ctx, func(tx *sql.Tx) (err error) {
		if counted, err = tables.Changed(tx.ExecContext(ctx, statement, s.topicKey(l.Partition.Topic, l.Key, args...)...)); counted {
			_, err = tx.ExecContext(ctx, s.insert, s.topicKey(l.Partition.Topic, l.Key, l.Partition.Number, l.Offset, int64(l.Pos), tables.Bytes(l.Value), tables.Bytes(l.Cause))...)
		}
		return err
	})
	return counted && err == nil, err
}

func (s *letters) Remove(ctx context.Context, l consumer.Letter) error {
	key := s.topicKey(l.Partition.Topic, l.Key)
	return s.tables.Transact(ctx, func(tx *sql.Tx) error {
		if removed, err := tables.Changed(tx.ExecContext(ctx, s.remove, append(key, int64(l.ID))...)); !removed {
			return err
		}
		if _, err := tx.ExecContext(ctx, s.countDown, key...); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, s.release, key...)
		return err
	})
}

func (s *letters) Diverted(ctx context.Context, topic, key string) (bool, error) {
	var count int64
	err := s.tables.DB.QueryRowContext(ctx, s.count, s.topicKey(topic, key)...).Scan(&count)
	return count > 0, orAbsent(err)
}

func (s *letters) Letters(ctx context.Context, topic, key string) ([]consumer.Letter, error) {
	type row struct {
		consumer.Letter
		pos int64
	}
	fields := func(r *row) []any { return []any{&r.ID, &r.Partition.Number, &r.Offset, &r.pos, &r.Value, &r.Cause} }
	rows, err := tables.Collect(ctx, s.tables.DB, fields, s.load, s.topicKey(topic, key)...)
	if err != nil {
		return nil, err
	}
	found := make([]consumer.Letter, len(rows))
	for i, r := range rows {
		r.Partition.Topic, r.Key, r.Pos = topic, key, uint64(r.pos)
		found[i] = r.Letter
	}
	return found, nil
}

func (s *letters) Keys(ctx context.Context) ([]consumer.DivertedKey, error) {
	return tables.Collect(ctx, s.tables.DB, func(k *consumer.DivertedKey) []any { return []any{&k.Topic, &k.Key, &k.Letters} }, s.keys, s.owner)
}

func (s *letters) Lease(ctx context.Context, topic, key, holder string, duration time.Duration) (granted bool, err error) {
	name := tables.Bytes(holder)
	if duration <= 0 {
		granted, err = s.change(ctx, s.endLease, s.topicKey(topic, key, name)...)
	} else if granted, err = s.change(ctx, s.leaseOld, append([]any{name, millis(duration)}, s.topicKey(topic, key, name)...)...); !granted && err == nil {
		granted, err = s.change(ctx, s.leaseNew, s.topicKey(topic, key, name, millis(duration))...)
	}
	if granted || err != nil {
		return granted, err
	}
	// Nothing changed: the lease is another's, there was none to end, or it was renewed twice in a millisecond.
	var current sql.Null[string]
	if err := orAbsent(s.tables.DB.QueryRowContext(ctx, s.leaseHolder, s.topicKey(topic, key)...).Scan(&current)); err != nil {
		return false, err
	}
	if !current.Valid {
		return duration <= 0, nil
	}
	return current.V == holder, nil
}
