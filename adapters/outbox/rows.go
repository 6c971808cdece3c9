package outbox

import (
	"context"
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
func (o *Outbox) readRows(ctx context.Context, shards []int, limit int) ([]row, error) {
	if len(shards) == 0 {
		return nil, nil
	}
	query := fmt.Sprintf("SELECT id, topic, message_key, pos, headers, payload FROM %s WHERE shard IN (%s) ORDER BY shard, id LIMIT %d",
		o.tables.SQL("{outbox}"), list(shards), limit)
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
	where, args := o.whereID(ids)
	statement := tables.Pick(o.tables, "DELETE FROM {outbox}", "DELETE {outbox} FROM {outbox}", "DELETE FROM {outbox}")
	if _, err := o.tables.DB.ExecContext(ctx, o.tables.SQL(statement)+o.byPrimaryKey()+where, args...); err != nil {
		return fmt.Errorf("deleting what was published: %w", err)
	}
	return nil
}

// byPrimaryKey keeps MySQL from scanning a small table, in which it would wait for the rows of open transactions.
func (o *Outbox) byPrimaryKey() string {
	return tables.Pick(o.tables, "", " FORCE INDEX (PRIMARY)", "")
}

// whereID gives PostgreSQL one text for any ids, as its drivers prepare and keep each text.
func (o *Outbox) whereID(ids []int64) (where string, args []any) {
	if tables.Pick(o.tables, true, false, false) {
		return " WHERE id = ANY (CAST(CAST($1 AS text) AS bigint[]))", []any{"{" + list(ids) + "}"}
	}
	return " WHERE id IN (" + list(ids) + ")", nil
}

func list[N int | int64](numbers []N) string {
	var text []byte
	for _, n := range numbers {
		text = append(strconv.AppendInt(text, int64(n), 10), ',')
	}
	return string(text[:len(text)-1])
}
