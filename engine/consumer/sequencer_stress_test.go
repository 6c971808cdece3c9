package consumer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"
)

// Two clients send each position until it is done, with failures, deadlines and tight limits.
func TestSequencerUnderStress(t *testing.T) {
	const keys, positions, copies = 4, 12, 2
	kinds := []error{nil, ErrDuplicate, ErrInProgress, ErrFull, ErrNeverRan, ErrOutcomeUnknown, errCommand}
	var seen sync.Map
	for seed := range uint64(30) {
		store := newFaultyPositions()
		store.afterLoad = func() error { time.Sleep(time.Duration(seed%2) * time.Millisecond); return nil }
		store.afterSave = store.afterLoad
		testSequencer(t, SequencerConfig{MaxWaiting: 10, MaxWaitingPerKey: 4, Positions: store}, func(r *sequencerRig) {
			var done [keys]uint64 // with no lock, so the race detector sees commands that overlap
			var clients sync.WaitGroup
			for client := range uint64(keys * positions * copies) {
				key, position, random := client%keys, client/keys%positions, rand.New(rand.NewPCG(seed, client))
				upTo := func(ms int) time.Duration { return time.Duration(random.IntN(ms)) * time.Millisecond }
				clients.Go(func() {
					for attempt := range uint64(10_000) {
						time.Sleep(upTo(20))
						ctx, cancel := context.WithTimeout(r.t.Context(), upTo(20))
						identity, takes, fails, started := client<<32|attempt, upTo(4), random.IntN(5) == 0, false
						result, err := r.Do(ctx, fmt.Sprint(key), position, func(context.Context) (uint64, error) {
							if started = true; done[key] != position {
								r.t.Errorf("seed %d: position %d of key %d ran after %d others", seed, position, key, done[key])
							}
							if time.Sleep(takes); fails {
								return 0, errCommand
							}
							done[key]++
							return identity, nil
						})
						cancel()
						for i, kind := range kinds {
							if errors.Is(err, kind) {
								seen.Store(i, true)
							}
						}
						if !errors.Is(err, ErrOutcomeUnknown) && started != (err == nil || errors.Is(err, errCommand)) || err == nil && result != identity {
							r.t.Errorf("seed %d: call %x got %x and %v; started: %v", seed, identity, result, err, started)
						}
						if err == nil || errors.Is(err, ErrDuplicate) {
							return
						}
					}
				})
			}
			clients.Wait()
			if r.Close(); done != [keys]uint64{positions, positions, positions, positions} {
				r.t.Errorf("seed %d: done %v, want %d of each key", seed, done, positions)
			}
		})
	}
	for i, kind := range kinds {
		if _, ok := seen.Load(i); !ok {
			t.Errorf("no call ended with %v", kind)
		}
	}
}
