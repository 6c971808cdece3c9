package outbox

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/reseq/reseq/adapters/internal/tables"
	"github.com/reseq/reseq/engine/consumer"
)

// Reorder returns the settings with which a consumer holds early messages, and drops repeats, by the inbox's positions.
// It waits for a missing position without limit, as an outbox leaves no holes.
func (in *Inbox) Reorder() *consumer.Reorder {
	return &consumer.Reorder{First: 1, Positions: positions{in}}
}

// positions is the inbox as a [consumer.PositionStore].
type positions struct{ *Inbox }

// gaps is the format of that column, which is empty for a key that has none.
type gaps struct {
	Horizon uint64      `json:"horizon"`
	Skipped [][2]uint64 `json:"skipped"`
}

// Load knows nothing of a key that is too long, so that its message reaches the handler, and fails alone.
func (p positions) Load(ctx context.Context, topic, key string) (progress consumer.Progress, err error) {
	var encoded []byte
	var stored gaps
	err = p.tables.DB.QueryRowContext(ctx, p.sql.load, p.receiver, tables.Bytes(topic), tables.Bytes(key)).Scan(&progress.Next, &encoded)
	if err == nil && len(encoded) > 0 {
		err = json.Unmarshal(encoded, &stored)
	}
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return progress, fmt.Errorf("outbox: reading the inbox: %w", err)
	}
	progress.Horizon = stored.Horizon
	for _, gap := range stored.Skipped {
		progress.Skipped = append(progress.Skipped, consumer.Range[uint64]{First: gap[0], End: gap[1]})
	}
	return progress, nil
}

// Save changes something only where a message or a gap was given up: Do has moved the key past one that it applied.
func (p positions) Save(ctx context.Context, topic, key string, progress consumer.Progress) error {
	known, err := p.Load(ctx, topic, key)
	if err != nil || known.Next >= progress.Next || progress.Next == 1 || checkLengths(topic, key) != nil {
		return err
	}
	stored := gaps{Horizon: progress.Horizon}
	for _, gap := range progress.Skipped {
		stored.Skipped = append(stored.Skipped, [2]uint64{gap.First, gap.End})
	}
	encoded, err := json.Marshal(stored)
	next := int64(min(progress.Next, math.MaxInt64))
	args := []any{next, encoded, p.receiver, tables.Bytes(topic), tables.Bytes(key)}
	if err == nil {
		_, err = p.tables.DB.ExecContext(ctx, p.sql.start, args...)
	}
	if err == nil {
		_, err = p.tables.DB.ExecContext(ctx, p.sql.save, append(args, next)...)
	}
	if err != nil {
		return fmt.Errorf("outbox: moving a key on in the inbox: %w", err)
	}
	return nil
}
