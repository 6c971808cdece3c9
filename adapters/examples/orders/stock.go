package main

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/reseq/reseq/adapters/cache"
	"github.com/reseq/reseq/adapters/saga"
)

// stock reserves items, and shows through a cache how many are left.
type stock struct{ *service }

func setUpStock(ctx context.Context, s *service) error {
	st := stock{s}
	participant, err := saga.NewParticipant(s.Database, s.outbox, map[string]saga.Action{"reserve": action(st.reserve, st.release)})
	if err != nil {
		return err
	}
	store, err := st.cacheStore()
	if err != nil {
		return err
	}
	// A value outlives the run, so only an invalidation can replace it.
	if s.cache, err = cache.New(cache.Config[int]{Name: "levels", Store: store, Load: st.level, TTL: 10 * time.Minute}); err != nil {
		return err
	}
	s.handlers = map[string]handler{
		stockCommands: participant.Handle,
		orderEvents:   decoding(st.onEvent),
		paymentEvents: decoding(st.onEvent),
	}
	s.jobs = append(s.jobs, st.browse)
	opening, _ := s.opening()
	return errors.Join(participant.CreateTables(ctx), openAccounts(ctx, s.DB, opening))
}

func (s stock) onEvent(ctx context.Context, tx *sql.Tx, e event) error {
	switch e.Kind {
	case "placed":
		if err := s.reserve(ctx, tx, e.Order); errors.Is(err, saga.ErrRefused) {
			return s.announce(ctx, tx, stockEvents, "sold out", e.Order)
		} else if err != nil {
			return err
		}
		return s.announce(ctx, tx, stockEvents, "reserved", e.Order)
	case "declined":
		if err := s.release(ctx, tx, e.Order); err != nil {
			return err
		}
		return s.announce(ctx, tx, stockEvents, "released", e.Order)
	}
	return nil
}

func (s stock) reserve(ctx context.Context, tx *sql.Tx, o order) error {
	return s.change(ctx, tx, o, "reserve", -o.Quantity)
}

func (s stock) release(ctx context.Context, tx *sql.Tx, o order) error {
	return s.change(ctx, tx, o, "release", o.Quantity)
}

func (s stock) change(ctx context.Context, tx *sql.Tx, o order, kind string, by int) error {
	if _, err := post(ctx, tx, o.Item, o.ID, kind, by); err != nil {
		return err
	}
	return s.outbox.Add(ctx, tx, s.cache.Invalidation(o.Item))
}

func (s stock) level(ctx context.Context, item string) (left int, err error) {
	err = s.DB.QueryRowContext(ctx, "SELECT balance FROM accounts WHERE name = $1", item).Scan(&left)
	return left, err
}

// browse stands in for shoppers, whose reads fill the cache while the levels change.
func (s stock) browse(ctx context.Context) error {
	for range time.Tick(10 * time.Millisecond) {
		for _, item := range items {
			_, _ = s.cache.Get(ctx, item) // it may fail while the database restarts
		}
	}
	return nil
}
