//go:build explore

package handoff

import (
	"context"
	"slices"

	"github.com/reseq/reseq/engine/internal/explore"
)

// door plays the part of the unbuffered channel for explored threads, which cannot park in the runtime.
type door[T any] struct {
	channelDoor[T]
	offers []*[]T // each is set to nil when it is taken
}

func isExplored() bool {
	_, ok := explore.Hint()
	return ok
}

func (d *door[T]) offer(ctx context.Context, parcel []T, closed <-chan struct{}) error {
	if !isExplored() {
		return d.channelDoor.offer(ctx, parcel, closed)
	}
	explore.Step()
	d.offers = append(d.offers, &parcel)
	explore.StepWhen(func() bool { return parcel == nil || isReady(closed) || ctx.Err() != nil })
	if observe(parcel == nil) {
		return nil
	}
	d.offers = slices.DeleteFunc(d.offers, func(offer *[]T) bool { return offer == &parcel })
	if isReady(closed) {
		return ErrClosed
	}
	return ctx.Err()
}

func (d *door[T]) line() int {
	explore.Step()
	explore.Observe(uint64(len(d.offers)))
	return len(d.offers) + d.channelDoor.line()
}

func (d *door[T]) poll() []T {
	if !isExplored() {
		return d.channelDoor.poll()
	}
	explore.Step()
	return d.takeOldest()
}

func (d *door[T]) await(wake <-chan struct{}) []T {
	if !isExplored() {
		return d.channelDoor.await(wake)
	}
	explore.StepWhen(func() bool { return len(d.offers) > 0 || isReady(wake) })
	if observe(isReady(wake)) {
		<-wake
		return nil
	}
	return d.takeOldest()
}

func (d *door[T]) takeOldest() (parcel []T) {
	if observe(len(d.offers) > 0) {
		parcel, *d.offers[0] = *d.offers[0], nil
		d.offers = d.offers[1:]
	}
	return parcel
}
