package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"

	"github.com/reseq/reseq/adapters/internal/tables"
)

const maxReadSize = 16 << 20

type row struct {
	Message
	id      int64
	headers string
}

// readRows takes no lock, and always starts at each shard's beginning. So it waits
// for no open transaction, and finds a row that commits after one with a higher id.
// It ends with the row that brings the size to maxReadSize.
func (o *Outbox) readRows(ctx context.Context, leased []int, except *failing, limit int) (rows []row, size int, err error) {
	if len(leased) == 0 {
		return nil, 0, nil
	}
	conditions, args := except.conditions()
	// The list ends with a shard that does not exist. For a single one, a planner may search the whole primary key.
	query := o.tables.SQL(fmt.Sprintf("SELECT id, topic, message_key, pos, headers, payload FROM {outbox} WHERE shard IN (%s, %d)%s ORDER BY shard, id LIMIT %d",
		list(leased), shards, conditions, limit))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found, err := o.tables.DB.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, 0, err
	}
	defer found.Close() //nolint:errcheck // it fails only after a read that was cut off, or as Err does
	var r row
	var pos int64 // database/sql would fill a uint64 by way of text
	for places := []any{&r.id, &r.Topic, &r.Key, &pos, &r.headers, &r.Payload}; found.Next(); {
		if err := found.Scan(places...); err != nil {
			return nil, 0, err
		}
		r.Pos = uint64(pos)
		rows, size = append(rows, r), size+len(r.headers)+len(r.Payload)
		if size >= maxReadSize {
			if isRemote := tables.Pick(o.tables, true, true, false); isRemote && len(rows) < limit {
				cancel() // or Close would receive all the other rows
			}
			return rows, size, nil
		}
	}
	return rows, size, found.Err()
}

// deleteRows names each row, and ids are never used again, so a relay that was paused deletes nothing new.
func (o *Outbox) deleteRows(ctx context.Context, ids []int64) error {
	if len(ids) == 0 {
		return nil
	}
	statement := tables.Pick(o.tables, "DELETE FROM {outbox}"+postgresIDs, "DELETE {outbox} FROM "+mysqlIDs, "DELETE FROM {outbox}"+sqliteIDs)
	if err := o.execOn(ctx, o.tables.DB.ExecContext, statement, ids); err != nil {
		return fmt.Errorf("deleting what was published: %w", err)
	}
	return nil
}

func (o *Outbox) moveRows(ctx context.Context, tx *sql.Tx, ids []int64, assignments string) error {
	update := "UPDATE {outbox} SET " + assignments
	return o.execOn(ctx, tx.ExecContext, tables.Pick(o.tables, update+postgresIDs, "UPDATE "+mysqlIDs+" SET "+assignments, update+sqliteIDs), ids)
}

// These take a list of ids as one parameter. With IN, MariaDB scans a small table even
// under FORCE INDEX, and then waits for the rows of open transactions.
const (
	postgresIDs = " WHERE id = ANY (CAST(CAST(? AS text) AS bigint[]))"
	mysqlIDs    = "JSON_TABLE(?, '$[*]' COLUMNS (wanted bigint PATH '$')) AS ids STRAIGHT_JOIN {outbox} FORCE INDEX (PRIMARY) ON id = wanted"
	sqliteIDs   = " WHERE id IN (SELECT value FROM json_each(?))"
)

func (o *Outbox) execOn(ctx context.Context, exec func(context.Context, string, ...any) (sql.Result, error), statement string, ids []int64) error {
	_, err := exec(ctx, o.tables.SQL(statement), fmt.Sprintf(tables.Pick(o.tables, "{%s}", "[%s]", "[%s]"), list(ids)))
	return err
}

func list[N int | int64](numbers []N) string {
	var text []byte
	for _, n := range numbers {
		text = append(strconv.AppendInt(text, int64(n), 10), ',')
	}
	return string(text[:len(text)-1])
}
