package handoff

import (
	"context"
	"sync/atomic"
)

// channelDoor is where puts that found no room wait in line, for the consumer to
// take their items from them. If they were woken to look for room themselves,
// the quickest would take all of it, time after time.
type channelDoor[T any] struct {
	parcels chan []T // unbuffered
	waiting atomic.Int64
}

func (d *channelDoor[T]) init() { d.parcels = make(chan []T) }

// offer parks until the consumer has taken the parcel, or the wait has failed.
func (d *channelDoor[T]) offer(ctx context.Context, parcel []T, closed <-chan struct{}) error {
	d.waiting.Add(1)
	defer d.waiting.Add(-1)
	select {
	case d.parcels <- parcel:
		return nil
	case <-closed:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// line is at least the number of parked offers.
func (d *channelDoor[T]) line() int { return int(d.waiting.Load()) }

// poll takes the oldest parcel, if there is one.
func (d *channelDoor[T]) poll() []T {
	select {
	case parcel := <-d.parcels:
		return parcel
	default:
		return nil
	}
}

// await parks until it has taken a parcel, or a token from wake.
func (d *channelDoor[T]) await(wake <-chan struct{}) []T {
	select {
	case parcel := <-d.parcels:
		return parcel
	case <-wake:
		return nil
	}
}
