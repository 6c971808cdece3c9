package main

import (
	"context"
	"database/sql"
	"errors"

	"github.com/reseq/reseq/adapters/saga"
)

// payment charges customers, and sends a line of their statement for each change.
type payment struct{ *service }

func setUpPayment(ctx context.Context, s *service) error {
	p := payment{s}
	participant, err := saga.NewParticipant(s.Database, s.outbox, map[string]saga.Action{"charge": action(p.charge, p.refund)})
	if err != nil {
		return err
	}
	s.handlers = map[string]handler{
		paymentCommands: participant.Handle,
		stockEvents:     decoding(p.onEvent),
	}
	_, opening := s.opening()
	return errors.Join(participant.CreateTables(ctx), openAccounts(ctx, s.DB, opening))
}

func (p payment) onEvent(ctx context.Context, tx *sql.Tx, e event) error {
	if e.Kind != "reserved" {
		return nil
	}
	if err := p.charge(ctx, tx, e.Order); errors.Is(err, saga.ErrRefused) {
		return p.announce(ctx, tx, paymentEvents, "declined", e.Order)
	} else if err != nil {
		return err
	}
	return p.announce(ctx, tx, paymentEvents, "paid", e.Order)
}

func (p payment) charge(ctx context.Context, tx *sql.Tx, o order) error {
	return p.change(ctx, tx, o, "charge", -o.Price)
}

func (p payment) refund(ctx context.Context, tx *sql.Tx, o order) error {
	return p.change(ctx, tx, o, "refund", o.Price)
}

func (p payment) change(ctx context.Context, tx *sql.Tx, o order, kind string, by int) error {
	balance, err := post(ctx, tx, o.Customer, o.ID, kind, by)
	if err != nil {
		return err
	}
	return p.send(ctx, tx, statements, o.Customer, event{Kind: kind, Order: o, Balance: balance})
}
