package main

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/reseq/reseq/adapters/sqlstore"
)

// A service has a SQLite file of its own, or a schema in PostgreSQL. No transaction spans two.

func (s settings) folder() string { return filepath.Join(os.TempDir(), s.run) }

func (s settings) schema(service string) string {
	return pgx.Identifier{s.run + "_" + service}.Sanitize()
}

func (s settings) openDatabase(service string) (sqlstore.Database, error) {
	if s.postgres == "" {
		path := url.PathEscape(filepath.Join(s.folder(), service+".db"))
		db, err := sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)")
		if err != nil {
			return sqlstore.Database{}, err
		}
		db.SetMaxOpenConns(1) // SQLite has one writer, and a queue is quicker than its busy wait
		return sqlstore.Database{DB: db, Dialect: sqlstore.SQLite}, nil
	}
	config, err := pgx.ParseConfig(s.postgres)
	if err != nil {
		return sqlstore.Database{}, err
	}
	config.RuntimeParams["search_path"] = s.schema(service)
	db := stdlib.OpenDB(*config)
	db.SetMaxIdleConns(12)
	return sqlstore.Database{DB: db, Dialect: sqlstore.Postgres}, nil
}

func (s settings) createDatabases(ctx context.Context) error {
	if s.postgres == "" {
		return os.Mkdir(s.folder(), 0o700)
	}
	return s.forEachSchema(ctx, "CREATE SCHEMA ", "")
}

func (s settings) dropDatabases(ctx context.Context) error {
	if s.postgres == "" {
		return os.RemoveAll(s.folder())
	}
	return s.forEachSchema(ctx, "DROP SCHEMA ", " CASCADE")
}

func (s settings) forEachSchema(ctx context.Context, before, after string) error {
	connection, err := pgx.Connect(ctx, s.postgres)
	if err != nil {
		return err
	}
	var script string
	for service := range setUps {
		script += before + s.schema(service) + after + ";"
	}
	_, err = connection.Exec(ctx, script)
	return errors.Join(err, connection.Close(ctx))
}

func transact(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

// query returns a value for each row, whose columns go to the places that fields gives.
func query[T any](ctx context.Context, db *sql.DB, text string, fields func(*T) []any) (values []T, err error) {
	rows, err := db.QueryContext(ctx, text)
	if err != nil {
		return nil, err
	}
	for rows.Next() && err == nil {
		var value T
		err = rows.Scan(fields(&value)...)
		values = append(values, value)
	}
	return values, errors.Join(err, rows.Err(), rows.Close())
}
