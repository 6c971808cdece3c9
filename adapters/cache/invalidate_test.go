package cache_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/reseq/reseq/adapters/cache"
	"github.com/reseq/reseq/adapters/internal/testdb"
	"github.com/reseq/reseq/adapters/outbox"
	"github.com/reseq/reseq/adapters/sqlstore"
)

// relayOnce runs a relay until it has called publish, and returns the first result.
func relayOnce(t *testing.T, box *outbox.Outbox, publish outbox.Publisher) (first error) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	first = errors.New("nothing was published")
	check(t, box.Relay(ctx, func(ctx context.Context, messages []outbox.Message) []error {
		defer cancel()
		results := publish(ctx, messages)
		first = results[0]
		return results
	}, outbox.RelayConfig{Logger: slog.New(slog.DiscardHandler)}))
	return first
}

func TestInvalidationOutlastsItsWriterAndAnOutageOfTheStore(t *testing.T) {
	testdb.Each(t, func(t *testing.T, database sqlstore.Database) {
		box := must(outbox.New(database))
		check(t, box.CreateTables(t.Context()))
		eachStore(t, func(t *testing.T, store cache.Store) {
			reader := newProcess(t, config{Store: store})
			c := reader.get()
			reader.nextLoad().give("old")
			c.gives("old")

			// The writer commits, and never reaches the store.
			writer := newProcess(t, config{Store: &broken{delete: errDown}})
			tx := must(database.DB.BeginTx(t.Context(), nil))
			check(t, box.Add(t.Context(), tx, writer.Invalidation("k")))
			check(t, tx.Commit())
			if err := relayOnce(t, box, writer.Publisher(nil)); !errors.Is(err, errDown) {
				t.Fatalf("got %v", err)
			}
			reader.get().gives("old")

			check(t, relayOnce(t, must(outbox.New(database)), newProcess(t, config{Store: store}).Publisher(nil)))
			c = reader.get()
			reader.nextLoad().give("new")
			c.gives("new")
			if stats := must(box.Stats(t.Context())); stats.Backlog != 0 {
				t.Errorf("got %+v", stats)
			}
		})
	})
}

func TestPublisherGivesEachMessageItsOwnResult(t *testing.T) {
	eachStore(t, func(t *testing.T, store cache.Store) {
		version := "old"
		load := func(context.Context, string) (string, error) { return version, nil }
		prices, stock := newCache(config{Store: store, Load: load}), newCache(config{Name: "stock", Store: &broken{delete: errDown}, Load: load})
		read := func() (values []string) {
			for _, key := range []string{"a", "b", "c"} {
				values = append(values, must(prices.Get(t.Context(), key)).Value)
			}
			return values
		}
		read()
		version = "new"
		broker := func(_ context.Context, messages []outbox.Message) (results []error) {
			for _, m := range messages {
				results = append(results, errors.New("refused "+m.Key))
			}
			return results
		}
		results := prices.Publisher(stock.Publisher(broker))(t.Context(), []outbox.Message{
			{Topic: "orders", Key: "b"}, prices.Invalidation("a"), stock.Invalidation("b"), {Topic: "orders", Key: "d"}, prices.Invalidation("c"),
		})
		if got, want := fmt.Sprint(results, read()), `[refused b <nil> cache "stock": invalidating: down refused d <nil>] [new old new]`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestPublisherConfirmsNothingThatNobodyPublished(t *testing.T) {
	c := newCache(config{Store: newMemory(), Load: loadV})
	for want, others := range map[string]outbox.Publisher{
		"no Publisher for other topics": nil,
		"0 results for 1 messages":      func(context.Context, []outbox.Message) []error { return nil },
	} {
		results := c.Publisher(others)(t.Context(), []outbox.Message{c.Invalidation("k"), {Topic: "orders", Key: "k"}})
		if results[0] != nil || !strings.Contains(fmt.Sprint(results[1]), want) {
			t.Errorf("got %v, want %q", results, want)
		}
	}
}
