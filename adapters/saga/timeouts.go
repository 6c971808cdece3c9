package saga

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// Run acts on the timeouts until ctx ends; it then returns nil. It outlasts outages of the database, and
// fails only if it cannot read the table at its start. Keep at least one running: without it, nothing times out.
func (c *Coordinator) Run(ctx context.Context) error {
	if c.store.tables.DB == nil {
		return errors.New("saga: Run needs Database.DB")
	}
	if _, err := c.store.due(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("saga: starting Run, which needs the table of CreateTables: %w", err)
	}
	for tick := time.Tick(min(c.config.Timeout/4, time.Second)); ctx.Err() == nil; {
		expired, err := c.expireDue(ctx)
		if err != nil && ctx.Err() == nil {
			c.config.Logger.Warn("saga: acting on timeouts failed, and will be tried again", "saga", c.config.Name, "error", err)
		}
		if expired < dueBatch/2 {
			select {
			case <-ctx.Done():
			case <-tick:
			}
		}
	}
	return nil
}

// expireDue lets no saga's failure hold up the others, and returns one of the failures.
func (c *Coordinator) expireDue(ctx context.Context) (expired int, failure error) {
	ids, failure := c.store.due(ctx)
	for _, id := range ids {
		if wasDue, err := c.expire(ctx, id); err != nil {
			failure = fmt.Errorf("id %q: %w", id, err)
		} else if wasDue {
			expired++
		}
	}
	return expired, failure
}

// expire checks the deadline again under the lock, as a reply or another process may have come between.
func (c *Coordinator) expire(ctx context.Context, id string) (isDue bool, err error) {
	err = c.store.tables.Transact(ctx, func(tx *sql.Tx) (err error) {
		var s state
		if s, isDue, err = c.store.lock(ctx, tx, c.store.sql.lockDue, id); !isDue {
			return err
		}
		next, send := s.onTimeout(c.config.Attempts)
		return c.advance(ctx, tx, id, next, send)
	})
	return isDue, err
}
