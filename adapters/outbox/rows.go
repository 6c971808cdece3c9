package outbox

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"

	"github.com/reseq/reseq/adapters/internal/tables"
)

type row struct {
	Message
	id      int64
	headers string
}

// readRows takes no lock, and always starts at each shard's beginning. So it waits
// for no open transaction, and finds a row that commits after one with a higher id.
func (o *Outbox) readRows(ctx context.Context, leased []int, limit int) ([]row, error) {
	if len(leased) == 0 {
		return nil, nil
	}
	// The list ends with a shard that does not exist. For a single one, a planner may search the whole primary key.
	query := fmt.Sprintf("SELECT id, topic, message_key, pos, headers, payload FROM %s WHERE shard IN (%s, %d) ORDER BY shard, id LIMIT %d",
		o.tables.SQL("{outbox}"), list(leased), shards, limit)
	rows, err := tables.Collect(ctx, o.tables.DB, func(r *row) []any { return []any{&r.id, &r.Topic, &r.Key, &r.Pos, &r.headers, &r.Payload} }, query)
	if err != nil {
		return nil, fmt.Errorf("reading the outbox: %w", err)
	}
	for i := range rows {
		if rows[i].Headers, err = decodeHeaders(rows[i].headers); err != nil {
			return nil, fmt.Errorf("the headers of row %d of the outbox: %w", rows[i].id, err)
		}
	}
	return rows, nil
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
