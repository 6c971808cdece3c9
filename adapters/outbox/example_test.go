package outbox_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/reseq/reseq/adapters/outbox"
	"github.com/reseq/reseq/adapters/sqlstore"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	db := must(sql.Open("sqlite", ":memory:"))
	defer db.Close()
	db.SetMaxOpenConns(1)
	database := sqlstore.Database{DB: db, Dialect: sqlstore.SQLite}
	out, in := must(outbox.New(database)), must(outbox.NewInbox(database, "billing"))
	check(out.CreateTables(ctx))
	check(in.CreateTables(ctx))

	tx := must(db.BeginTx(ctx, nil)) // with the sender's own writes
	check(out.Add(ctx, tx,
		outbox.Message{Topic: "orders", Key: "order-7", Payload: []byte("created")},
		outbox.Message{Topic: "orders", Key: "order-7", Payload: []byte("paid")}))
	check(tx.Commit())

	// In place of a broker, this delivers each message twice.
	publish := func(ctx context.Context, batch []outbox.Message) []error {
		results := make([]error, len(batch))
		for i, m := range batch {
			for range 2 {
				_, results[i] = in.Do(ctx, m.Topic, m.Key, m.Pos, func(*sql.Tx) error { // with the receiver's own writes
					fmt.Println(m.Key, m.Pos, string(m.Payload))
					return nil
				})
			}
			if m.Pos == 2 {
				stop()
			}
		}
		return results
	}
	check(out.Relay(ctx, publish, outbox.RelayConfig{}))
	// Output:
	// order-7 1 created
	// order-7 2 paid
}
