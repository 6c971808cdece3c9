package storetest

import (
	"testing"
	"time"

	"github.com/reseq/reseq/engine/guard"
)

// IDs tests an id store. The function pass lets time go by on the store's clock, such as [time.Sleep] for a real one.
func IDs(t *testing.T, store guard.IDStore, pass func(time.Duration)) {
	const short, long = 20 * time.Millisecond, time.Hour
	ctx, leased, finished := t.Context(), guard.Claim{}, guard.Claim{Finished: true}
	claim := func(t *testing.T, id string, lease time.Duration, above uint64) uint64 {
		t.Helper()
		c := call(store.Claim(ctx, id, lease)).get(t)
		if c.Finished || c.Token <= above {
			t.Fatalf("claim of %q: got %+v, want a token above %d", id, c, above)
		}
		return c.Token
	}
	t.Run("finished", func(t *testing.T) {
		for _, id := range awkwardNames {
			token := claim(t, id, long, 0)
			call(store.Claim(ctx, id, long)).is(t, "claim under a lease", leased)
			call(store.Finish(ctx, id, token, long)).is(t, "finish", true)
			call(store.Finish(ctx, id, token, long)).is(t, "finish, sent again", true)
			succeed(t, store.Release(ctx, id, token))
			call(store.Claim(ctx, id, long)).is(t, "claim after the finish", finished)
		}
	})
	t.Run("released", func(t *testing.T) {
		succeed(t, store.Release(ctx, "released", 1))
		token := claim(t, "released", long, 0)
		succeed(t, store.Release(ctx, "released", token))
		claim(t, "released", long, token)
	})
	t.Run("fenced", func(t *testing.T) {
		old := claim(t, "fenced", short, 0)
		pass(2 * short)
		token := claim(t, "fenced", long, old)
		succeed(t, store.Release(ctx, "fenced", old))
		call(store.Finish(ctx, "fenced", old, long)).is(t, "finish with the old token", false)
		call(store.Claim(ctx, "fenced", long)).is(t, "claim under the new lease", leased)
		call(store.Finish(ctx, "fenced", token, long)).is(t, "finish with the new token", true)
	})
	t.Run("slow", func(t *testing.T) {
		token := claim(t, "slow", short, 0)
		pass(2 * short)
		call(store.Finish(ctx, "slow", token, long)).is(t, "finish after the lease", true)
		call(store.Claim(ctx, "slow", long)).is(t, "claim after the finish", finished)
	})
	t.Run("retention", func(t *testing.T) {
		call(store.Finish(ctx, "kept", claim(t, "kept", short, 0), long)).is(t, "finish", true)
		token := claim(t, "forgotten", long, 0)
		call(store.Finish(ctx, "forgotten", token, short)).is(t, "finish", true)
		pass(2 * short)
		call(store.Claim(ctx, "kept", long)).is(t, "claim within the retention", finished)
		claim(t, "forgotten", long, token)
	})
	t.Run("atomic", func(t *testing.T) {
		haveOneWinner(t, func(uint64) (bool, error) {
			c, err := store.Claim(ctx, "raced", long)
			return c.Token != 0, err
		})
	})
}
