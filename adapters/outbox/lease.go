package outbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reseq/reseq/adapters/internal/tables"
)

// Leases only spare the broker repeats. The order holds even if two relays serve one shard.

type lease struct {
	shard  int
	holder string // empty if it has run out
}

func (r *relay) exec(ctx context.Context, statement string, args ...any) error {
	_, err := r.tables.DB.ExecContext(ctx, r.tables.SQL(statement), args...)
	return err
}

func (r *relay) addShards(ctx context.Context) error {
	values := make([]string, shards)
	for shard := range values {
		values[shard] = fmt.Sprintf("(%d, '', 0)", shard)
	}
	_, err := r.tables.DB.ExecContext(ctx, r.tables.InsertNew("{outbox_shards} (shard, relay, expires_at) VALUES "+strings.Join(values, ", ")))
	return err
}

// renew keeps an equal share of the shards: it gives back what is beyond that, and takes free ones up to it.
func (r *relay) renew(ctx context.Context) error {
	began := time.Now()
	r.shards = nil
	relays, err := r.announce(ctx)
	if err != nil {
		return fmt.Errorf("announcing the relay: %w", err)
	}
	if r.shards, err = r.leaseShare(ctx, (shards+relays-1)/relays); err != nil {
		return fmt.Errorf("leasing shards: %w", err)
	}
	r.renewAt = began.Add(r.Lease / 3)
	return nil
}

// announce returns how many relays are alive.
func (r *relay) announce(ctx context.Context) (relays int, err error) {
	term := r.Lease.Milliseconds()
	if err := r.exec(ctx, "INSERT INTO {outbox_relays} (relay, expires_at) VALUES (?, {NOW} + ?)"+r.tables.OnConflict("relay")+"expires_at = {NOW} + ?", r.name, term, term); err != nil {
		return 0, err
	}
	if err := r.exec(ctx, "DELETE FROM {outbox_relays} WHERE expires_at < {NOW}"); err != nil {
		return 0, err
	}
	err = r.tables.DB.QueryRowContext(ctx, r.tables.SQL("SELECT count(*) FROM {outbox_relays}")).Scan(&relays)
	return max(relays, 1), err
}

func (r *relay) leaseShare(ctx context.Context, share int) ([]int, error) {
	own, free, err := r.readLeases(ctx)
	if err != nil {
		return nil, err
	}
	if len(own) > share {
		if err := r.exec(ctx, "UPDATE {outbox_shards} SET expires_at = 0 WHERE relay = ? AND shard IN ("+list(own[share:])+")", r.name); err != nil {
			return nil, err
		}
	}
	wanted := slices.Concat(own, free)
	if len(wanted) == 0 {
		return nil, nil
	}
	if err := r.exec(ctx, "UPDATE {outbox_shards} SET relay = ?, expires_at = {NOW} + ? WHERE (relay = ? OR expires_at < {NOW}) AND shard IN ("+
		list(wanted[:min(share, len(wanted))])+")", r.name, r.Lease.Milliseconds(), r.name); err != nil {
		return nil, err
	}
	own, _, err = r.readLeases(ctx)
	return own, err
}

func (r *relay) readLeases(ctx context.Context) (own, free []int, err error) {
	leases, err := tables.Collect(ctx, r.tables.DB, func(l *lease) []any { return []any{&l.shard, &l.holder} },
		r.tables.SQL("SELECT shard, CASE WHEN expires_at < {NOW} THEN '' ELSE relay END FROM {outbox_shards} ORDER BY shard"))
	for _, l := range leases {
		switch l.holder {
		case r.name:
			own = append(own, l.shard)
		case "":
			free = append(free, l.shard)
		}
	}
	return own, free, err
}

// leave lets the others take over at their next renewal. If it fails, the leases run out.
func (r *relay) leave(ctx context.Context) {
	if err := r.awaitDeletion(); err != nil {
		r.Logger.Warn("outbox: the last batch will be published again", "error", err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = r.exec(ctx, "DELETE FROM {outbox_relays} WHERE relay = ?", r.name)
	_ = r.exec(ctx, "UPDATE {outbox_shards} SET expires_at = 0 WHERE relay = ?", r.name)
}
