package guard_test

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/guard"
)

var errWork, errOutage = errors.New("the work failed"), errors.New("the store is down")

type clock struct{ now engine.Time }

func (c *clock) read() engine.Time    { return c.now }
func (c *clock) pass(d time.Duration) { c.now = c.now.Add(d) }

func succeed(context.Context) error   { return nil }
func fail(context.Context) error      { return errWork }
func forbidden(context.Context) error { panic("the work must not run") }

func onFields(work func(context.Context) error) func(context.Context, []string) error {
	return func(ctx context.Context, _ []string) error { return work(ctx) }
}

func concatenate(state, event string) string { return state + event }

func newOrders(store guard.StateStore) *guard.Machine[string] {
	return must(guard.NewMachine(store, []string{"created", "paid", "shipped", "done"}, []string{"created", "cancelled"}, []string{"paid", "cancelled"}))
}

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

// expect also checks that only a refusal would be acknowledged.
func expect(t *testing.T, got, want error) {
	t.Helper()
	isFinished := want == nil || errors.Is(want, guard.ErrDuplicate) || errors.Is(want, guard.ErrStale)
	if !errors.Is(got, want) || (guard.IgnoreRefusal(got) == nil) != isFinished {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func equal[V any](t *testing.T, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
