package storetest

import (
	"fmt"
	"testing"

	"github.com/reseq/reseq/engine/consumer"
	"github.com/reseq/reseq/engine/guard"
)

// States tests a state machine's store.
func States(t *testing.T, store guard.StateStore) {
	ctx := t.Context()
	t.Run("compares", func(t *testing.T) {
		for _, key := range awkwardNames {
			call(store.CompareAndSet(ctx, key, "created", "paid")).is(t, "moving an unknown key on", false)
			call(store.Load(ctx, key)).is(t, "an unknown key", "")
			call(store.CompareAndSet(ctx, key, "", "created")).is(t, "starting", true)
			call(store.CompareAndSet(ctx, key, "created", "paid")).is(t, "moving on", true)
			call(store.CompareAndSet(ctx, key, "", "created")).is(t, "starting again", false)
			call(store.CompareAndSet(ctx, key, "created", "cancelled")).is(t, "moving from an old state", false)
			call(store.Load(ctx, key)).is(t, "at the end", "paid")
		}
	})
	t.Run("atomic", func(t *testing.T) {
		haveOneWinner(t, func(racer uint64) (bool, error) { return store.CompareAndSet(ctx, "raced", "", fmt.Sprint(racer)) })
	})
}

// Log tests a store of events.
func Log(t *testing.T, store guard.LogStore[string]) {
	ctx := t.Context()
	t.Run("keeps the first copy", func(t *testing.T) {
		for _, key := range awkwardNames {
			call(len(call(store.Events(ctx, key)).get(t)), nil).is(t, "the events of an unknown key", 0)
			want := map[uint64]string{1: key, 3: "", huge: "same", huge + 1: "same"}
			for version, event := range want {
				succeed(t, store.Append(ctx, key, version, event))
				succeed(t, store.Append(ctx, key, version, "second copy"))
			}
			clear(call(store.Events(ctx, key)).get(t))
			call(store.Events(ctx, key)).is(t, "events", want)
		}
	})
	t.Run("atomic", func(t *testing.T) {
		haveOneWinner(t, func(racer uint64) (bool, error) {
			if err := store.Append(ctx, "raced", 1, fmt.Sprint(racer)); err != nil {
				return false, err
			}
			events, err := store.Events(ctx, "raced")
			return events[1] == fmt.Sprint(racer), err
		})
	})
}

// Positions tests a store of keys' progress.
func Positions(t *testing.T, store consumer.PositionStore) {
	ctx := t.Context()
	t.Run("rises", func(t *testing.T) {
		for _, next := range []uint64{9, 10, huge, huge + 1} {
			want := consumer.Progress{Next: next, Horizon: 2, Skipped: []consumer.Range[uint64]{{First: 3, End: 5}, {First: 6, End: next}}}
			for _, p := range []consumer.Progress{want, {Next: next}, {Next: next - 1}} {
				succeed(t, store.Save(ctx, "topic", "key", p))
				call(store.Load(ctx, "topic", "key")).is(t, fmt.Sprintf("after saving %+v", p), want)
			}
		}
	})
	t.Run("names", func(t *testing.T) {
		eachPair(func(topic, key string) {
			call(store.Load(ctx, topic, key)).is(t, topic+"/"+key, consumer.Progress{})
			succeed(t, store.Save(ctx, topic, key, consumer.Progress{Next: 1}))
		})
	})
	t.Run("atomic", func(t *testing.T) {
		race(t, func(racer uint64) (bool, error) {
			return true, store.Save(ctx, "", "raced", consumer.Progress{Next: racer + 1, Horizon: racer})
		})
		p := call(store.Load(ctx, "", "raced")).get(t)
		call([]uint64{p.Next, p.Horizon}, nil).is(t, "Next and Horizon after the race", []uint64{racers, racers - 1})
	})
}
