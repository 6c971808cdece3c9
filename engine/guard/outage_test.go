package guard_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/guard"
)

// flaky is every store. It knows nothing, and fails to read or to write.
type flaky struct{ reading, writing error }

func (f flaky) Claim(context.Context, string, time.Duration) (guard.Claim, error) {
	return guard.Claim{Token: 1}, f.reading
}

func (f flaky) Finish(context.Context, string, uint64, time.Duration) (bool, error) {
	return true, f.writing
}

func (f flaky) Read(context.Context, string, ...string) (guard.Versions, error) {
	return nil, f.reading
}

func (f flaky) CompareAndSet(ctx context.Context, _, _, _ string) (bool, error) {
	return ctx.Err() == nil, f.writing
}

func (f flaky) Release(context.Context, string, uint64) error             { return f.writing }
func (f flaky) Raise(context.Context, string, guard.Versions) error       { return f.writing }
func (f flaky) Load(context.Context, string) (string, error)              { return "", f.reading }
func (f flaky) Append(context.Context, string, uint64, string) error      { return f.writing }
func (f flaky) Events(context.Context, string) (map[uint64]string, error) { return nil, f.reading }

func TestAnOutageIsAFailure(t *testing.T) {
	ctx := t.Context()
	for _, c := range []struct {
		store flaky
		work  func(context.Context) error
	}{
		{flaky{reading: errOutage}, forbidden},
		{flaky{writing: errOutage}, succeed},
		{flaky{writing: errOutage}, func(context.Context) error { return guard.ErrDuplicate }},
	} {
		expect(t, must(guard.NewIDs(c.store, time.Second, time.Hour)).Do(ctx, "m", c.work), errOutage)
		expect(t, guard.OnlyNewer(c.store).Do(ctx, "key", guard.Versions{"x": 1}, onFields(c.work)), errOutage)
		expect(t, newOrders(c.store).Do(ctx, "key", "created", c.work), errOutage)
	}
	down := flaky{writing: errOutage}
	err := must(guard.NewIDs(down, time.Second, time.Hour)).Do(ctx, "m", fail)
	expect(t, err, errWork)
	expect(t, err, errOutage)

	log := guard.NewLog(flaky{errOutage, errOutage}, concatenate)
	_, err = log.Rebuild(ctx, "key")
	expect(t, err, errOutage)
	expect(t, log.Append(ctx, "key", 1, "x"), errOutage)
}

func TestWorkIsRecordedAfterItsContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	expect(t, newOrders(flaky{}).Do(ctx, "key", "created", func(context.Context) error { cancel(); return nil }), nil)
}

func TestAnInnerRefusalMovesTheOuterGuardOn(t *testing.T) {
	ctx, m := t.Context(), newOrders(guard.NewMemoryStates(1))
	ids := must(guard.NewIDs(guard.NewMemoryIDs(1, new(clock).read), time.Second, time.Hour))
	expect(t, ids.Do(ctx, "m", succeed), nil) // and a crash, before the state was set
	expect(t, m.Do(ctx, "key", "created", func(ctx context.Context) error { return ids.Do(ctx, "m", forbidden) }), guard.ErrDuplicate)
	equal(t, must(m.State(ctx, "key")), "created")
}

func TestFailureBesideARefusalIsAFailure(t *testing.T) {
	failure := errors.New("the database is down")
	for _, err := range []error{errors.Join(guard.ErrDuplicate, failure), fmt.Errorf("both: %w", errors.Join(failure, guard.ErrStale))} {
		if guard.IgnoreRefusal(err) == nil {
			t.Errorf("%q is ignored", err)
		}
		ids, _ := guard.NewIDs(guard.NewMemoryIDs(1, engine.Now), time.Hour, time.Hour)
		for range 2 {
			if got := ids.Do(t.Context(), "a", func(context.Context) error { return err }); !errors.Is(got, failure) {
				t.Errorf("got %v, want the work to be tried again", got)
			}
		}
	}
	if err := guard.IgnoreRefusal(errors.Join(guard.ErrDuplicate, fmt.Errorf("second: %w", guard.ErrStale))); err != nil {
		t.Errorf("two refusals give %v", err)
	}
}
