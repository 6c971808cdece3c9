package engine

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"time"
)

// Advance fires the deadlines, and expires the keys, that are due at or before now.
// It costs by the keys that are due.
func (k *Keyed[K, T]) Advance(now Time) {
	if k.enter(now); k.now >= k.wake {
		k.expire(k.now)
	}
	k.busy = false
}

// Deadline returns the earliest time at which Advance has work to do.
func (k *Keyed[K, T]) Deadline() (at Time, ok bool) {
	k.mustBeIdle()
	at, _, ok = k.nextDue()
	return at, ok
}

// SetMaxWait changes [Config].MaxWait for all keys, as [Engine.SetMaxWait] does.
// It costs by what is held, and by the keys that have just restarted.
func (k *Keyed[K, T]) SetMaxWait(now Time, maxWait time.Duration) error {
	config := k.config.Config
	config.MaxWait = maxWait
	if err := config.Validate(); err != nil {
		return err
	}
	k.begin(now)
	k.sweep() // so that a longer wait brings back no grace that has ended
	k.config.MaxWait, k.wake = maxWait, earliest
	k.sweep() // and the next is planned by the new one
	for _, h := range k.holders {
		if h.Engine != nil {
			h.now = k.now
			h.setMaxWait(maxWait)
		}
	}
	k.busy = false
	return nil
}

// nextDue also returns the holder whose deadline that is, or nil if it is a key's expiry.
func (k *Keyed[K, T]) nextDue() (at Time, h *holder[K, T], ok bool) {
	if k.config.MaxWait > 0 && len(k.holders) > 0 {
		h = k.holders.oldest()
		at, ok = h.since.Add(k.config.MaxWait), true
	}
	if k.config.IdleTimeout > 0 && k.keys.len > 0 {
		if expiry := k.keys.at(k.recency.quietest()).lastSeen.Add(k.config.IdleTimeout); !ok || expiry < at {
			return expiry, nil, true
		}
	}
	return at, h, ok
}

func (k *Keyed[K, T]) expire(limit Time) {
	for {
		at, h, ok := k.nextDue()
		if ok && at <= limit {
			k.fire(h)
			continue
		}
		k.sweepIfDue()
		const none time.Duration = math.MaxInt64
		if k.wake = k.now.Add(min(cmp.Or(k.config.MaxWait, none), cmp.Or(k.config.IdleTimeout, none))); ok {
			k.wake = min(k.wake, at)
		}
		k.wake = min(k.wake, k.sweepAt)
		return
	}
}

// fire acts once on what nextDue has just found.
func (k *Keyed[K, T]) fire(h *holder[K, T]) {
	if h == nil {
		k.removeQuietest(Expired)
	} else {
		k.withHolder(h.key, func() { h.fireDeadline() })
	}
}

// Both heaps are ordered by a lower bound, which is corrected only at the top.
// So a push does not touch them. Their Pop returns nothing, and add goes through
// heap.Fix, because values of type any would be allocated.

// holderHeap has the keys that hold messages, the oldest message first.
type holderHeap[K comparable, T any] []*holder[K, T]

func (hs *holderHeap[K, T]) add(h *holder[K, T]) {
	h.heapIndex, *hs = len(*hs), append(*hs, h)
	heap.Fix(hs, h.heapIndex)
}

func (hs *holderHeap[K, T]) oldest() *holder[K, T] {
	for len(*hs) > 0 {
		top := (*hs)[0]
		since := top.heldSince()
		if top.sinceIsPast = false; since == top.since {
			return top
		}
		top.since = since
		heap.Fix(hs, 0)
	}
	return nil
}

func (hs *holderHeap[K, T]) inOrder() []*holder[K, T] {
	return slices.SortedFunc(slices.Values(*hs), func(a, b *holder[K, T]) int {
		return cmp.Or(cmp.Compare(a.heldSince(), b.heldSince()), cmp.Compare(a.serial, b.serial))
	})
}

func (hs *holderHeap[K, T]) Len() int   { return len(*hs) }
func (hs *holderHeap[K, T]) Push(h any) { hs.add(h.(*holder[K, T])) }

func (hs *holderHeap[K, T]) Less(i, j int) bool {
	a, b := (*hs)[i], (*hs)[j]
	return a.since < b.since || a.since == b.since && a.serial < b.serial
}

func (hs *holderHeap[K, T]) Swap(i, j int) {
	s := *hs
	s[i], s[j] = s[j], s[i]
	s[i].heapIndex, s[j].heapIndex = i, j
}

func (hs *holderHeap[K, T]) Pop() any {
	last := len(*hs) - 1
	(*hs)[last], *hs = nil, (*hs)[:last]
	return nil
}

// recencyHeap has the numbers of all keys, the one that has been silent longest first.
type recencyHeap[K comparable, T any] struct {
	keys    *keyTable[K, T]
	numbers []uint32
}

func (rs *recencyHeap[K, T]) add(number uint32) {
	rs.keys.at(number).recencyIndex, rs.numbers = int32(len(rs.numbers)), append(rs.numbers, number)
	rs.keys.annexAt(number).queuedAt = rs.keys.at(number).lastSeen
	heap.Fix(rs, len(rs.numbers)-1)
}

func (rs *recencyHeap[K, T]) quietest() uint32 {
	for {
		top, lastSeen := rs.keys.annexAt(rs.numbers[0]), rs.keys.at(rs.numbers[0]).lastSeen
		if top.queuedAt == lastSeen {
			return rs.numbers[0]
		}
		top.queuedAt = lastSeen
		heap.Fix(rs, 0)
	}
}

// renumber follows a record that has moved to this number.
func (rs *recencyHeap[K, T]) renumber(number uint32) {
	i := int(rs.keys.at(number).recencyIndex)
	rs.numbers[i] = number
	heap.Fix(rs, i)
}

func (rs *recencyHeap[K, T]) Len() int        { return len(rs.numbers) }
func (rs *recencyHeap[K, T]) Push(number any) { rs.add(number.(uint32)) }

func (rs *recencyHeap[K, T]) Less(i, j int) bool {
	a, b := rs.keys.annexAt(rs.numbers[i]).queuedAt, rs.keys.annexAt(rs.numbers[j]).queuedAt
	return a < b || a == b && rs.numbers[i] < rs.numbers[j]
}

func (rs *recencyHeap[K, T]) Swap(i, j int) {
	s := rs.numbers
	s[i], s[j] = s[j], s[i]
	rs.keys.at(s[i]).recencyIndex, rs.keys.at(s[j]).recencyIndex = int32(i), int32(j)
}

func (rs *recencyHeap[K, T]) Pop() any {
	if rs.numbers = rs.numbers[:len(rs.numbers)-1]; cap(rs.numbers) > max(4*len(rs.numbers), recordsInChunk) {
		rs.numbers = append([]uint32(nil), rs.numbers...)
	}
	return nil
}
