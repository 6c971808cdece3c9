package cache_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	"github.com/reseq/reseq/adapters/cache"
	"github.com/reseq/reseq/adapters/outbox"
	"github.com/reseq/reseq/adapters/sqlstore"
)

func Example() {
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	db := must(sql.Open("sqlite", ":memory:"))
	db.SetMaxOpenConns(1) // each connection would have a database of its own
	must(db.ExecContext(ctx, "CREATE TABLE prices (item text, cents integer); INSERT INTO prices VALUES ('tea', 300)"))
	box := must(outbox.New(sqlstore.Database{DB: db, Dialect: sqlstore.SQLite}))
	orPanic(box.CreateTables(ctx))

	prices := must(cache.New(cache.Config[int]{
		Name:  "prices",
		Store: must(cache.NewMemory(64 << 20)), // or redis.NewCache(client, "shop:")
		Load: func(ctx context.Context, item string) (cents int, err error) {
			err = db.QueryRowContext(ctx, "SELECT cents FROM prices WHERE item = ?", item).Scan(&cents)
			return cents, err
		},
	}))
	go func() { orPanic(box.Relay(ctx, prices.Publisher(nil), outbox.RelayConfig{})) }()
	fmt.Println(must(prices.Get(ctx, "tea")).Value) // 300

	tx := must(db.BeginTx(ctx, nil))
	must(tx.ExecContext(ctx, "UPDATE prices SET cents = 350 WHERE item = 'tea'"))
	orPanic(box.Add(ctx, tx, prices.Invalidation("tea")))
	orPanic(tx.Commit()) // Get returns 350 once the relay has read this

	for must(box.Stats(ctx)).Backlog > 0 {
		time.Sleep(time.Millisecond)
	}
	fmt.Println(must(prices.Get(ctx, "tea")).Value)
	// Output:
	// 300
	// 350
}

func orPanic(err error) {
	if err != nil {
		log.Panic(err)
	}
}
