package sqlstore_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	_ "modernc.org/sqlite"

	"github.com/reseq/reseq/adapters/sqlstore"
	"github.com/reseq/reseq/engine/guard"
)

func Example() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // each connection would have a memory of its own

	stores, err := sqlstore.New(sqlstore.Database{DB: db, Dialect: sqlstore.SQLite}, "billing")
	if err != nil {
		log.Fatal(err)
	}
	if err := stores.CreateTables(ctx); err != nil {
		log.Fatal(err)
	}
	ids, err := guard.NewIDs(stores.IDs(), 10*time.Second, time.Hour)
	if err != nil {
		log.Fatal(err)
	}
	for range 2 {
		fmt.Println(ids.Do(ctx, "payment-7", func(context.Context) error {
			fmt.Println("charged")
			return nil
		}))
	}
	// Output:
	// charged
	// <nil>
	// guard: refused as a duplicate: id "payment-7"
}
