package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/reseq/reseq/adapters/saga"
)

// An account holds an item's stock or a customer's money, and the journal has a line for each change.
// Nothing here is idempotent, so a message that took effect twice would show.
const (
	accountsTable = "CREATE TABLE IF NOT EXISTS accounts (name text PRIMARY KEY, balance integer NOT NULL)"
	journalTable  = "CREATE TABLE IF NOT EXISTS journal (account text, line integer, order_id integer, kind text, balance integer, PRIMARY KEY (account, line))"
)

type entry struct {
	Account string
	OrderID int
	Kind    string
	Balance int // afterwards
}

func openAccounts(ctx context.Context, db *sql.DB, opening map[string]int) error {
	_, err := db.ExecContext(ctx, accountsTable)
	for name, balance := range opening {
		if err == nil {
			_, err = db.ExecContext(ctx, "INSERT INTO accounts VALUES ($1, $2) ON CONFLICT DO NOTHING", name, balance)
		}
	}
	return err
}

// post changes a balance, and refuses to take it below zero.
func post(ctx context.Context, tx *sql.Tx, account string, orderID int, kind string, by int) (balance int, err error) {
	err = tx.QueryRowContext(ctx, "UPDATE accounts SET balance = balance + $1 WHERE name = $2 AND balance + $1 >= 0 RETURNING balance", by, account).Scan(&balance)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, fmt.Errorf("%w: the balance of %s is below %d", saga.ErrRefused, account, -by)
	} else if err != nil {
		return 0, err
	}
	return balance, record(ctx, tx, entry{account, orderID, kind, balance})
}

func record(ctx context.Context, tx *sql.Tx, e entry) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO journal VALUES ($1, (SELECT count(*) + 1 FROM journal WHERE account = $1), $2, $3, $4)",
		e.Account, e.OrderID, e.Kind, e.Balance)
	return err
}
