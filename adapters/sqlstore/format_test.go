package sqlstore_test

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/adapters/internal/testdb"
	"github.com/reseq/reseq/adapters/sqlstore"
	"github.com/reseq/reseq/engine/consumer"
	"github.com/reseq/reseq/engine/guard"
)

func fixture(name string) string { return string(must(os.ReadFile("testdata/" + name + "-v1.sql"))) }

func TestTablesChangeOnlyWithTheirVersion(t *testing.T) {
	for _, dialect := range []sqlstore.Dialect{sqlstore.Postgres, sqlstore.MySQL, sqlstore.SQLite} {
		is(t, fixture(string(dialect)))(must(sqlstore.New(sqlstore.Database{Dialect: dialect}, "billing")).TablesSQL(), nil)
	}
}

// load runs a script that was written for the default prefix.
func load(t *testing.T, d sqlstore.Database, script string) {
	prefix := cmp.Or(d.Prefix, "reseq_")
	script = strings.NewReplacer("INDEX reseq_", "INDEX reseq_", "INDEX IF NOT EXISTS reseq_", "INDEX IF NOT EXISTS reseq_", "reseq_", prefix).Replace(script)
	if d.Dialect == sqlstore.Postgres { // where x'' is a string of bits
		script = strings.ReplaceAll(script, "x'", `'\x`)
	}
	for statement := range strings.SplitSeq(strings.TrimSuffix(script, ";\n"), ";\n") {
		testdb.Exec(t, d, statement)
	}
}

// These rows are as version 1 writes them. They must open for good.
func TestRowsOfVersion1(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d sqlstore.Database) {
		load(t, d, fixture(string(d.Dialect))+fixture("rows"))
		ctx, s := t.Context(), open(t, d, "o")
		is(t, guard.Claim{Finished: true})(s.IDs().Claim(ctx, "a", time.Hour))
		is(t, guard.Claim{})(s.IDs().Claim(ctx, "b", time.Hour))
		is(t, guard.Claim{Token: 9000000000000001})(s.IDs().Claim(ctx, "c", time.Hour))
		is(t, guard.Versions{"f": 3, "g": 1<<64 - 1, strings.Repeat("f", 300): 5})(s.Versions().Read(ctx, "k", "f", "g", strings.Repeat("f", 300)))
		is(t, guard.Versions{"f": 5})(s.VersionService().Increment(ctx, "k", "f"))
		is(t, "paid")(s.States().Load(ctx, "k"))
		is(t, map[uint64]string{1: "new"})(sqlstore.Log(s, text).Events(ctx, "k"))
		is(t, consumer.Progress{Next: 9, Horizon: 2, Skipped: []consumer.Range[uint64]{{First: 3, End: 5}, {First: 7, End: 8}}})(s.Positions().Load(ctx, "t", "k"))
		is(t, true)(errors.Is(errorOf(s.Positions().Load(ctx, "t", "a")), consumer.ErrPermanent), nil)
		is(t, []consumer.DivertedKey{{Topic: "t", Key: "k", Letters: 1}})(s.Letters().Keys(ctx))
		is(t, []consumer.Letter{{ID: 1, Partition: consumer.Partition{Topic: "t", Number: 3}, Offset: 40, Key: "k", Pos: 2, Value: []byte("paid"), Cause: "no"}})(s.Letters().Letters(ctx, "t", "k"))
		is(t, false)(s.Letters().Lease(ctx, "t", "k", "b", time.Hour))
		is(t, true)(s.Letters().Lease(ctx, "t", "k", "a", time.Hour))
	})
}
