package guard_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/reseq/reseq/engine/consumer"
	"github.com/reseq/reseq/engine/guard"
)

func TestIDsLoseNothingToAFailureAPanicOrACrash(t *testing.T) {
	ctx, c := t.Context(), new(clock)
	store := guard.NewMemoryIDs(10, c.read)
	ids := must(guard.NewIDs(store, time.Second, time.Hour))
	expect(t, ids.Do(ctx, "m", fail), errWork)
	func() {
		defer func() { equal(t, recover() != nil, true) }()
		_ = ids.Do(ctx, "m", forbidden)
	}()
	crashed := must(store.Claim(ctx, "m", time.Second))
	equal(t, crashed.Token, 3)
	expect(t, ids.Do(ctx, "m", forbidden), guard.ErrContended)
	c.pass(time.Second)
	expect(t, ids.Do(ctx, "m", func(ctx context.Context) error { equal(t, guard.Token(ctx), 4); return nil }), nil)
	expect(t, ids.Do(ctx, "m", forbidden), guard.ErrDuplicate)
}

func TestWorkThatLostItsLeaseFails(t *testing.T) {
	c := new(clock)
	store := guard.NewMemoryIDs(10, c.read)
	expect(t, must(guard.NewIDs(store, time.Second, time.Hour)).Do(t.Context(), "m", func(ctx context.Context) error {
		c.pass(time.Second)
		_, err := store.Claim(ctx, "m", time.Second)
		return err
	}), guard.ErrContended)
}

func TestOnlyNewer(t *testing.T) {
	ctx, g := t.Context(), guard.OnlyNewer(guard.NewMemoryVersions(10))
	var applied [][]string
	apply := func(_ context.Context, fields []string) error { applied = append(applied, fields); return nil }
	expect(t, g.Do(ctx, "post", guard.Versions{"status": 3}, onFields(fail)), errWork)
	expect(t, g.Do(ctx, "post", guard.Versions{"status": 3}, apply), nil)
	expect(t, g.Do(ctx, "post", guard.Versions{"status": 3}, apply), guard.ErrDuplicate)
	expect(t, g.Do(ctx, "post", guard.Versions{"title": 1, "status": 1, "body": 1}, apply), nil)
	expect(t, g.Do(ctx, "post", guard.Versions{"status": 2}, apply), guard.ErrStale)
	equal(t, applied, [][]string{{"status"}, {"body", "title"}})
}

func TestOnlyLatest(t *testing.T) {
	ctx, service := t.Context(), guard.NewMemoryVersionService(10)
	first := must(service.Increment(ctx, "post", "title", "status"))
	second, third := must(service.Increment(ctx, "post", "status")), must(service.Increment(ctx, "post", "status"))
	var applied [][]string
	g, apply := guard.OnlyLatest(service), func(_ context.Context, fields []string) error { applied = append(applied, fields); return nil }
	expect(t, g.Do(ctx, "post", first, apply), nil)
	expect(t, g.Do(ctx, "post", second, apply), guard.ErrStale)
	expect(t, g.Do(ctx, "post", third, apply), nil)
	if err := g.Do(ctx, "post", guard.Versions{"title": 1, "status": 4}, apply); guard.IgnoreRefusal(err) == nil {
		t.Fatalf("a version that the service has lost gave %v, want a failure", err)
	}
	equal(t, applied, [][]string{{"title"}, {"status"}})
}

func TestMachineJudgesEveryPair(t *testing.T) {
	verdicts := map[byte]error{'+': nil, '=': guard.ErrDuplicate, 's': guard.ErrStale, 'e': consumer.ErrEarly}
	for from, row := range map[string]string{"": "+eeee", "created": "=+ee+", "paid": "s=+e+", "shipped": "ss=+s", "done": "sss=s", "cancelled": "ssss="} {
		for i, to := range []string{"created", "paid", "shipped", "done", "cancelled"} {
			store := guard.NewMemoryStates(10)
			must(store.CompareAndSet(t.Context(), "order", "", from))
			m, work, want := newOrders(store), forbidden, from
			if row[i] == '+' {
				expect(t, m.Do(t.Context(), "order", to, fail), errWork)
				work, want = succeed, to
			}
			expect(t, m.Do(t.Context(), "order", to, work), verdicts[row[i]])
			equal(t, must(m.State(t.Context(), "order")), want)
		}
	}
}

func TestMachineKeepsAnothersMove(t *testing.T) {
	ctx, m := t.Context(), newOrders(guard.NewMemoryStates(10))
	expect(t, m.Do(ctx, "order", "created", succeed), nil)
	expect(t, m.Do(ctx, "order", "paid", func(ctx context.Context) error { return m.Do(ctx, "order", "cancelled", succeed) }), guard.ErrContended)
	expect(t, m.Do(ctx, "order", "paid", forbidden), guard.ErrStale)
}

func TestMachineBehindAConsumerEndsAtDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newOrders(guard.NewMemoryStates(10))
		var effects []string
		c := must(consumer.New(consumer.Config{}, consumer.Handler[string]{Handle: func(ctx context.Context, event consumer.Message[string]) error {
			return guard.IgnoreRefusal(m.Do(ctx, event.Key, event.Value, func(context.Context) error {
				effects = append(effects, event.Value)
				return nil
			}))
		}}))
		a, ended := must(c.Assign(consumer.Partition{}, nil)), make(chan error)
		go func() { ended <- c.Run(t.Context()) }()
		var commits []int64
		for offset, state := range []string{"paid", "created", "done", "shipped", "paid"} {
			must(c.Push(t.Context(), a, consumer.Message[string]{Offset: int64(offset), Key: "order", Value: state}))
			synctest.Wait()
			commit, _ := c.CommitPoint(a)
			commits = append(commits, commit.Offset)
		}
		c.Close()
		expect(t, <-ended, nil)
		equal(t, commits, []int64{0, 2, 2, 4, 5})
		equal(t, effects, []string{"created", "paid", "shipped", "done"})
		equal(t, must(m.State(t.Context(), "order")), "done")
	})
}

func TestLogRebuildsUpToTheFirstMissingVersion(t *testing.T) {
	const events = "abcdefgh"
	for seed := range uint64(50) {
		log, kept, whole := guard.NewLog(guard.NewMemoryLog[string](10), concatenate), map[int]bool{}, 0
		for _, n := range rand.New(rand.NewPCG(seed, 0)).Perm(2 * len(events)) {
			i := n / 2 // each comes twice
			expect(t, log.Append(t.Context(), "key", uint64(i+1), events[i:i+1]), nil)
			for kept[i] = true; kept[whole]; {
				whole++
			}
			equal(t, must(log.Rebuild(t.Context(), "key")), guard.Rebuilt[string]{State: events[:whole], Version: uint64(whole), Waiting: len(kept) - whole})
		}
	}
}

func TestBadInput(t *testing.T) {
	ctx, idStore, states := t.Context(), guard.NewMemoryIDs(1, new(clock).read), guard.NewMemoryStates(1)
	newer := guard.OnlyNewer(guard.NewMemoryVersions(10))
	for _, err := range []error{
		must(guard.NewIDs(idStore, time.Second, time.Hour)).Do(ctx, "", forbidden),
		newer.Do(ctx, "key", nil, onFields(forbidden)),
		newer.Do(ctx, "key", guard.Versions{"a": 1, "b": 0}, onFields(forbidden)),
		newOrders(states).Do(ctx, "key", "lost", forbidden),
		newOrders(states).Do(ctx, "key", "", forbidden),
		guard.NewLog(guard.NewMemoryLog[string](1), concatenate).Append(ctx, "key", 0, ""),
	} {
		expect(t, err, consumer.ErrPermanent)
	}
	for _, paths := range [][][]string{nil, {{"a", ""}}, {{"a", "a"}}, {{"a", "b", "c"}, {"c", "b"}}} {
		if _, err := guard.NewMachine(states, paths...); err == nil {
			t.Errorf("paths %q were accepted", paths)
		}
	}
	if _, err := guard.NewIDs(idStore, 30, time.Hour); err == nil {
		t.Error("a lease of 30ns was accepted")
	}
	must(states.CompareAndSet(ctx, "key", "", "refunded"))
	if err := newOrders(states).Do(ctx, "key", "done", forbidden); guard.IgnoreRefusal(err) == nil {
		t.Errorf("an unknown stored state gave %v, want a failure", err)
	}
}
