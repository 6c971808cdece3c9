package engine

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/reseq/reseq/internal/heap"
)

// timers order the keys that time will do something to.
type timers struct {
	// waiting has the keys that hold messages, by their oldest arrival and then by serial. Both are lower
	// bounds, corrected only at the top. So a push does not touch the heap, and a spare timer can stay in it.
	waiting heap.Heap[*timer]
	// forgetting has the keys with a grace, and the idle ones whose stream keeps its extra.
	// What has ended has no effect, so this only gives memory back.
	forgetting heap.Heap[*timer]
	spare      []*timer
	serial     uint64
	touched    uint64 // keeps the compiler from removing the loads that only fill the cache
}

const spareTimers = 1024

type timer struct {
	number                        uint32 // of the key
	serial                        uint64 // rises with each key that begins to hold messages; 0 while it holds none
	waitingIndex, forgettingIndex int
	grace                         grace
}

func numbersIn(timers heap.Heap[*timer]) (numbers []uint32) {
	for _, item := range timers {
		numbers = append(numbers, item.Value.number)
	}
	return numbers
}

// settle brings a key's timer and memory in line with what its stream now holds.
func (k *Keyed[K, T]) settle(r *record[K, T], number uint32) {
	s, t := &r.Value.stream, r.Value.timer
	switch {
	case s.held() > 0:
		if t == nil || t.serial == 0 {
			k.beginWait(k.timerOf(r, number), k.now)
		}
		s.trim(&k.shared)
	case s.rest(&k.shared):
		k.forgetLater(r, number).serial = 0
	case t != nil:
		if t.serial = 0; t.forgettingIndex == heap.Absent {
			k.stopTimer(r)
		}
	}
}

func (k *Keyed[K, T]) timerOf(r *record[K, T], number uint32) *timer {
	if r.Value.timer != nil {
		return r.Value.timer
	}
	var t *timer
	if last := len(k.spare) - 1; last >= 0 {
		t, k.spare = k.spare[last], k.spare[:last]
	} else {
		t = &timer{waitingIndex: heap.Absent, forgettingIndex: heap.Absent}
	}
	r.Value.timer, t.number = t, number
	return t
}

func (k *Keyed[K, T]) beginWait(t *timer, since Time) {
	k.serial++
	t.serial = k.serial
	if t.waitingIndex == heap.Absent {
		k.waiting.Push(heap.Item[*timer]{Rank: int64(since), Tie: t.serial, Value: t, Index: &t.waitingIndex})
	}
}

func (k *Keyed[K, T]) stopTimer(r *record[K, T]) {
	t := r.Value.timer
	if t == nil {
		return
	}
	r.Value.timer, t.serial, t.grace = nil, 0, grace{}
	if t.forgettingIndex != heap.Absent {
		k.forgetting.Remove(t.forgettingIndex)
		k.forgetting.Trim()
	}
	if len(k.spare) < spareTimers {
		k.spare = append(k.spare, t)
	} else if t.waitingIndex != heap.Absent {
		k.waiting.Remove(t.waitingIndex)
		k.waiting.Trim()
	}
}

// oldest returns the key that has held a message longest, and since when.
func (k *Keyed[K, T]) oldest() (number uint32, since Time, ok bool) {
	for len(k.waiting) > 0 {
		top := k.waiting[0]
		t := top.Value
		if t.serial == 0 {
			k.waiting.Remove(0)
			k.waiting.Trim()
			continue
		}
		since = k.keys.At(t.number).Value.stream.heldSince(&k.shared)
		if top.Rank == int64(since) && top.Tie == t.serial {
			return t.number, since, true
		}
		top.Rank, top.Tie = int64(since), t.serial
		k.waiting.Replace(0, top)
	}
	return 0, 0, false
}

// holding returns the timers of the keys that hold messages, in the order in which they began to.
func (k *Keyed[K, T]) holding() (timers []*timer) {
	for _, item := range k.waiting {
		if item.Value.serial != 0 {
			timers = append(timers, item.Value)
		}
	}
	slices.SortFunc(timers, func(a, b *timer) int { return cmp.Compare(a.serial, b.serial) })
	return timers
}

// giveUpOldest acts once on the key that oldest has just found.
func (k *Keyed[K, T]) giveUpOldest(number uint32, reason Reason) {
	r := k.keys.At(number)
	k.streamOf(r).giveUpOldest(&k.shared, reason)
	k.settle(r, number)
}

// due is the next thing that time will do: give up on a key's oldest message, or remove a key.
type due struct {
	at      Time
	number  uint32
	removes bool
}

func (k *Keyed[K, T]) nextDue() (next due, ok bool) {
	if k.timeout > 0 {
		next.number, next.at, ok = k.oldest()
		next.at = after(next.at, k.timeout)
	}
	if k.limits.IdleTimeout > 0 && k.keys.Len() > 0 {
		quietest := k.keys.Oldest()
		if at := k.keys.At(quietest).Value.lastSeen.Add(k.limits.IdleTimeout); !ok || at < next.at {
			return due{at, quietest, true}, true
		}
	}
	return next, ok
}

func (k *Keyed[K, T]) fire(d due) {
	if d.removes {
		k.keysExpired++
		k.remove(d.number, Expired)
	} else {
		k.giveUpOldest(d.number, Timeout)
	}
}

// expire fires what is due at or before limit, and moves wake past it.
func (k *Keyed[K, T]) expire(limit Time) {
	next, ok := k.nextDue()
	for ; ok && next.at <= limit; next, ok = k.nextDue() {
		k.fire(next)
	}
	const none time.Duration = math.MaxInt64
	k.wake = k.now.Add(min(cmp.Or(k.timeout, none), cmp.Or(k.limits.IdleTimeout, none)))
	if ok {
		k.wake = min(k.wake, next.at)
	}
	k.forgetWhatHasEnded()
}

// forgetAt is when all that a key had to remember at some time has ended.
func (k *Keyed[K, T]) forgetAt(since Time) Time {
	return since.Add(max(k.graceTime(), k.config.MaxWait))
}

func (k *Keyed[K, T]) forgetLater(r *record[K, T], number uint32) *timer {
	t := k.timerOf(r, number)
	item := heap.Item[*timer]{Rank: int64(k.now), Value: t, Index: &t.forgettingIndex}
	if t.forgettingIndex == heap.Absent {
		k.forgetting.Push(item)
	} else if k.forgetting[t.forgettingIndex].Rank == int64(never) {
		k.forgetting.Replace(t.forgettingIndex, item)
	}
	k.wake = min(k.wake, k.forgetAt(k.now))
	return t
}

func (k *Keyed[K, T]) forgetWhatHasEnded() {
	for len(k.forgetting) > 0 {
		if at := k.forgetAt(Time(k.forgetting[0].Rank)); at >= k.now {
			k.wake = min(k.wake, at)
			return
		}
		k.forget(k.forgetting[0].Value.number)
	}
}

// forget drops what has ended of a key that is in k.forgetting, and puts it back there if anything is left.
func (k *Keyed[K, T]) forget(number uint32) {
	r := k.keys.At(number)
	t, g := r.Value.timer, k.graceOf(r, k.now)
	k.forgetting.Remove(t.forgettingIndex)
	k.forgetting.Trim()
	t.grace = grace{}
	k.keepGrace(r, number, g)
	k.settle(r, number)
	if t.forgettingIndex != heap.Absent && !g.Lasts && !r.Value.stream.willForget(&k.shared) {
		k.forgetting.Replace(t.forgettingIndex, heap.Item[*timer]{Rank: int64(never), Value: t, Index: &t.forgettingIndex})
	}
}

// Advance fires the deadlines, and expires the keys, that are due at or before now.
// It costs by the keys that are due.
func (k *Keyed[K, T]) Advance(now Time) {
	k.enter(now)
	if k.now >= k.wake {
		k.expire(k.now)
	}
	k.busy = false
}

// Deadline returns the earliest time at which Advance has work to do.
func (k *Keyed[K, T]) Deadline() (at Time, ok bool) {
	k.mustBeIdle()
	if next, ok := k.nextDue(); ok {
		return next.at, true
	}
	return 0, false
}

// SetMaxWait changes [Config].MaxWait for all keys, as [Engine.SetMaxWait] does.
// It costs by what is held, and by the keys that have just restarted.
func (k *Keyed[K, T]) SetMaxWait(now Time, maxWait time.Duration) error {
	if err := k.checkMaxWait(maxWait); err != nil {
		return err
	}
	k.begin(now)
	k.changeMaxWait(maxWait)
	k.busy = false
	return nil
}

func (k *Keyed[K, T]) changeMaxWait(maxWait time.Duration) {
	for _, number := range numbersIn(k.forgetting) { // so that a longer wait brings back nothing that has ended
		k.forget(number)
	}
	holding := k.holding()
	for _, t := range holding {
		k.keys.At(t.number).Value.stream.forgetOld(&k.shared)
	}
	if k.setMaxWait(maxWait) {
		for _, t := range holding {
			k.keys.At(t.number).Value.stream.listAgain(&k.shared)
		}
	}
}

// StuckKey is a key that holds messages behind a gap.
type StuckKey[K comparable] struct {
	Key    K
	Next   uint64 // the position that it waits for, unless it is joining
	Held   int
	Waited time.Duration // by its oldest message
}

// Stuck lists the keys that have held a message for atLeast, those that waited longest first.
func (k *Keyed[K, T]) Stuck(now Time, atLeast time.Duration) (stuck []StuckKey[K]) {
	k.mustBeIdle()
	for _, t := range k.holding() {
		r := k.keys.At(t.number)
		s := &r.Value.stream
		if waited := max(now, k.now).Sub(s.heldSince(&k.shared)); waited >= atLeast {
			next, _ := s.expects()
			stuck = append(stuck, StuckKey[K]{r.Key, next, s.held(), waited})
		}
	}
	slices.SortStableFunc(stuck, func(a, b StuckKey[K]) int { return cmp.Compare(b.Waited, a.Waited) })
	return stuck
}
