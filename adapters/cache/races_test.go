package cache_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/reseq/reseq/adapters/cache"
)

func TestCallersOfAColdKeyMakeOneLoad(t *testing.T) {
	eachStore(t, func(t *testing.T, store cache.Store) {
		const callers = 1000
		reads := make(chan struct{}, 2*callers)
		p := newProcess(t, config{Store: watched{store, func() { reads <- struct{}{} }}})
		var calls []call
		for range callers {
			calls = append(calls, p.get())
		}
		for range callers + 1 { // the load reads once more
			receive(t, reads, "a caller did not read")
		}
		p.nextLoad().give("v")
		for _, c := range calls {
			c.gives("v")
		}
		newProcess(t, config{Store: store}).get().gives("v")
	})
}

func TestCallerWhoMissedJustBeforeAFillMakesNoLoad(t *testing.T) {
	eachStore(t, func(t *testing.T, store cache.Store) {
		var hasHeld atomic.Bool
		missed, resume := make(chan struct{}), make(chan struct{})
		p := newProcess(t, config{Store: watched{store, func() {
			if !hasHeld.Swap(true) {
				close(missed)
				<-resume
			}
		}}})
		slow := p.get()
		<-missed
		quick := p.get()
		p.nextLoad().give("v")
		quick.gives("v")
		close(resume)
		slow.gives("v")
	})
}

func TestSlowLoadNeverOverwritesAnInvalidation(t *testing.T) {
	// In each, a load of "old" began before the invalidation, and endSlow ends it.
	for name, rest := range map[string]func(other process, endSlow func()){
		"of an empty key": func(other process, endSlow func()) {
			endSlow()
			later := other.get()
			other.nextLoad().give("new")
			later.gives("new")
		},
		"while the next load runs": func(other process, endSlow func()) {
			later, next := other.get(), other.nextLoad()
			endSlow()
			next.give("new")
			later.gives("new")
		},
		"after the next load": func(other process, endSlow func()) {
			later := other.get()
			other.nextLoad().give("new")
			later.gives("new")
			endSlow()
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, store cache.Store) {
				p, other := newProcess(t, config{Store: store}), newProcess(t, config{Store: store})
				early, slow := p.get(), p.nextLoad()
				other.invalidate()
				rest(other, func() {
					slow.give("old")
					early.gives("old")
				})
				p.get().gives("new")
				other.get().gives("new")
			})
		})
	}
}

func TestCallerAfterAnInvalidationSharesNoEarlierLoad(t *testing.T) {
	eachStore(t, func(t *testing.T, store cache.Store) {
		p, other := newProcess(t, config{Store: store}), newProcess(t, config{Store: store})
		early, slow := p.get(), p.nextLoad()
		other.invalidate()
		later := p.get()
		p.nextLoad().give("new")
		later.gives("new")
		slow.give("old")
		early.gives("old")
		p.get().gives("new")
	})
}

func TestProcessThatHangsInALoadKeepsNoOtherWaiting(t *testing.T) {
	eachStore(t, func(t *testing.T, store cache.Store) {
		p, other := newProcess(t, config{Store: store}), newProcess(t, config{Store: store})
		early, hung := p.get(), p.nextLoad()
		later := other.get()
		other.nextLoad().give("first to fill")
		later.gives("first to fill")
		hung.give("second")
		early.gives("second")
		p.get().gives("first to fill")
	})
}

func TestLoadOutlivesTheCallerWhoStartedIt(t *testing.T) {
	eachStore(t, func(t *testing.T, store cache.Store) {
		began, resume := make(chan struct{}), make(chan struct{})
		p := process{t: t, Cache: newCache(config{Store: store, Timeout: time.Minute, Load: func(ctx context.Context, _ string) (string, error) {
			close(began)
			<-resume
			return "v", ctx.Err()
		}})}
		ctx, cancel := context.WithCancel(t.Context())
		first := p.getWith(ctx)
		<-began
		cancel()
		first.is("", false, context.Canceled)
		second := p.get()
		close(resume)
		second.gives("v")
	})
}

func TestStaleValueIsServedUntilAnInvalidation(t *testing.T) {
	eachStore(t, func(t *testing.T, store cache.Store) {
		settings := config{Store: store, TTL: time.Nanosecond, StaleFor: time.Hour}
		p, other := newProcess(t, settings), newProcess(t, settings)
		for _, value := range []string{"first", "second"} {
			c := p.get()
			p.nextLoad().give(value)
			c.gives(value)
			c = other.get()
			other.nextLoad().fail()
			c.is(value, true, nil)
		}
		other.invalidate()
		c := p.get()
		p.nextLoad().fail()
		c.is("", false, errDown)
	})
}

func TestNoLoadIsSharedWhileTheStoreIsDown(t *testing.T) {
	p := newProcess(t, config{Store: &broken{read: errDown}})
	early, slow := p.get(), p.nextLoad()
	later := p.get()
	p.nextLoad().give("new")
	later.gives("new")
	slow.give("old")
	early.gives("old")
}
