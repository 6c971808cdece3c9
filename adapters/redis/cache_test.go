package redis_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/reseq/reseq/adapters/cache"
	"github.com/reseq/reseq/adapters/redis"
)

func readCache(t *testing.T, store cache.Store, key string, maxAge time.Duration) cache.Entry {
	t.Helper()
	entry, err := store.Read(t.Context(), "prices", key, maxAge, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	return entry
}

// These keys are as the first release with a cache wrote them. They must open for good.
func TestCacheOfVersion1(t *testing.T) {
	client, p := connect(t)
	ctx, store := t.Context(), redis.NewCache(client, p)
	if err := errors.Join(
		client.HSet(ctx, p+"cache:6:prices:fresh", "format", "1", "value", "300", "filled_at", "9000000000000000").Err(),
		client.HSet(ctx, p+"cache:6:prices:old", "format", "1", "value", "250", "filled_at", "1700000000000000", "lease", "1700000001000000 CALL").Err(),
		client.HSet(ctx, p+"cache:6:prices:cold", "format", "1", "lease", "1700000002000000 CALL").Err(),
		client.HSet(ctx, p+"cache:6:prices:later", "format", "2").Err(),
	); err != nil {
		t.Fatal(err)
	}
	is(t, cache.Entry{HasValue: true, Value: []byte("300")})(store.Read(ctx, "prices", "fresh", time.Hour, time.Minute))
	is(t, cache.Entry{Lease: "1700000002000000 CALL"})(store.Read(ctx, "prices", "cold", time.Hour, time.Minute))
	old := readCache(t, store, "old", time.Hour)
	if string(old.Value) != "250" || old.Lease != "1700000001000000 CALL" || (time.Since(time.Unix(1700000000, 0))-old.Age).Abs() > time.Hour {
		t.Errorf("got %+v", old)
	}
	if _, err := store.Read(ctx, "prices", "later", time.Hour, time.Minute); !strings.Contains(fmt.Sprint(err), "its format is not 1") {
		t.Errorf("got %v", err)
	}
}

func TestCacheKeysExpire(t *testing.T) {
	client, p := connect(t)
	ctx, store := t.Context(), redis.NewCache(client, p)
	expiresIn := func(want time.Duration) {
		t.Helper()
		if got, err := client.PTTL(ctx, p+"cache:6:prices:k").Result(); err != nil || got > want || got < want/2 {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	lease := readCache(t, store, "k", 0).Lease
	expiresIn(time.Minute)
	if err := store.Fill(ctx, "prices", "k", lease, []byte("v"), time.Hour); err != nil {
		t.Fatal(err)
	}
	expiresIn(time.Hour)
	readCache(t, store, "k", 0) // a lease does not cut a stale value's time short
	expiresIn(time.Hour)
}

// resending sends each script twice, as the client does when a reply is lost.
type resending struct {
	goredis.Cmdable
	between func(lostReply []string)
}

func (r resending) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *goredis.Cmd {
	if reply, err := r.Cmdable.EvalSha(ctx, sha, keys, args...).StringSlice(); err == nil {
		r.between(reply)
	}
	return r.Cmdable.EvalSha(ctx, sha, keys, args...)
}

func TestResentReadRevivesNoLease(t *testing.T) {
	client, p := connect(t)
	store, deleted := redis.NewCache(client, p), ""
	readCache(t, store, "loads the script", time.Hour)
	entry := readCache(t, redis.NewCache(resending{client, func(lostReply []string) {
		deleted = lostReply[0]
		if err := store.Delete(t.Context(), "prices", "k"); err != nil {
			t.Error(err)
		}
	}}, p), "k", time.Hour)
	if deleted == "" || entry.Lease == deleted {
		t.Errorf("the lease %q was deleted, and the key has %q", deleted, entry.Lease)
	}
}
