package engine

import (
	"cmp"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/reseq/reseq/ringbuf"
)

// Keyed puts an independent stream in order for each key, so a gap in one key
// never delays another. One goroutine may use it at a time.
//
// Its methods act as those of [Engine] do. A handler may call only Stats and Next.
type Keyed[K comparable, T any] struct {
	now     Time
	wake    Time // nothing is due before it
	busy    bool
	current K // the key that events belong to
	keys    keyTable[K, T]
	handler KeyedHandler[K, T]
	config  KeyedConfig

	holders      holderHeap[K, T]
	spareHolders spares[holder[K, T]]
	spareEngines spares[Engine[T]]
	attached     uint64 // holders ever
	hasWindows   bool   // the buffer is the ring, and no setting must see each message
	newBuffer    func() Buffer[T]
	relay        Handler[T] // of every holder
	recency      recencyHeap[K, T]
	leftovers[K]

	totals keyedTotals
}

// NewKeyed returns a keyed engine on ring buffers.
func NewKeyed[K comparable, T any](config KeyedConfig, handler KeyedHandler[K, T]) (*Keyed[K, T], error) {
	return NewKeyedWithBuffer(config, handler, func() Buffer[T] { return ringbuf.New[T]() })
}

// NewKeyedWithBuffer returns a keyed engine that gets empty buffers from newBuffer as it needs them.
func NewKeyedWithBuffer[K comparable, T any](config KeyedConfig, handler KeyedHandler[K, T], newBuffer func() Buffer[T]) (*Keyed[K, T], error) {
	if newBuffer == nil {
		return nil, errors.New("engine: newBuffer is nil")
	}
	buffer := newBuffer()
	if err := cmp.Or(config.Validate(), checkHandler(config.Config, handler.Send != nil, handler.Size != nil), checkBuffer(buffer)); err != nil {
		return nil, err
	}
	config.Capacity, config.MaxHeld = cmp.Or(config.Capacity, DefaultCapacity), cmp.Or(config.MaxHeld, math.MaxInt)
	k := &Keyed[K, T]{now: earliest, wake: earliest, keys: newKeyTable[K, T](), handler: handler, config: config, newBuffer: newBuffer, leftovers: newLeftovers[K]()}
	_, onRing := buffer.(*ringbuf.Ring[T])
	k.recency.keys, k.relay, k.hasWindows = &k.keys, k.newRelay(), onRing && !config.Strict && !config.watchesEachMessage()
	return k, nil
}

// Push is PushEpoch for a stream whose epoch is always 0.
func (k *Keyed[K, T]) Push(now Time, key K, pos uint64, value T) Reason {
	return k.PushEpoch(now, key, 0, pos, value)
}

// PushEpoch takes in one message. An epoch is any number that the sender changes
// when its numbering starts again; a change resets the key.
func (k *Keyed[K, T]) PushEpoch(now Time, key K, epoch, pos uint64, value T) (dropped Reason) {
	k.begin(now)
	r, _ := k.keys.find(key)
	if r == nil || r.epoch != epoch {
		if r, dropped = k.prepare(r, key, epoch, pos); dropped != 0 {
			k.reject(key, pos, value, dropped)
			k.busy = false
			return dropped
		}
	}
	if r.lastSeen = k.now; r.passes(pos) {
		k.passThrough(r, value)
		k.busy = false
		return 0
	}
	if !k.takeInWindow(r, pos, value) {
		dropped = k.pushToEngine(r, pos, value)
	}
	if k.totals.held > min(k.totals.peakHeld, k.config.MaxHeld) {
		k.enforceMaxHeld()
	}
	k.busy = false
	return dropped
}

func (k *Keyed[K, T]) pushToEngine(r *record[K, T], pos uint64, value T) (dropped Reason) {
	h := k.admit(r)
	if k.config.Strict && k.totals.held > k.config.MaxHeld {
		dropped = k.pushWithNoRoom(h, pos, value)
	} else {
		dropped = h.Push(k.now, pos, value)
	}
	if h.isEmpty() {
		k.detach(r)
	}
	return dropped
}

// passes reports whether the message can be sent with no engine.
func (r *record[K, T]) passes(pos uint64) bool {
	return r.holder == nil && pos == r.next && pos != strayPos && !r.joining && !r.hasRemnant
}

func (k *Keyed[K, T]) passThrough(r *record[K, T], value T) {
	r.next++
	k.totals.sent++
	k.handler.Send(r.key, Sent[T]{Pos: r.next - 1, Value: value, Reason: Passthru})
}

// admit returns the key's engine, and counts the message that it is about to get.
func (k *Keyed[K, T]) admit(r *record[K, T]) *holder[K, T] {
	h := k.holderOf(r)
	k.totals.held++
	return h
}

func (k *Keyed[K, T]) pushWithNoRoom(h *holder[K, T], pos uint64, value T) Reason {
	capacity := h.config.Capacity
	h.config.Capacity = h.held
	dropped := h.push(k.now, pos, value)
	if h.config.Capacity = capacity; dropped == Full {
		k.reportCrowded(h.key)
	}
	return dropped
}

func (k *Keyed[K, T]) enforceMaxHeld() {
	for k.totals.held > k.config.MaxHeld && !k.config.Strict {
		k.relieveCrowding()
	}
	k.totals.peakHeld = max(k.totals.peakHeld, k.totals.held)
}

func (k *Keyed[K, T]) relieveCrowding() {
	h := k.holders.oldest()
	k.reportCrowded(h.key)
	k.withHolder(h.key, func() { h.giveUpOldest(Full) })
}

// Flush gives up on every gap of every key.
func (k *Keyed[K, T]) Flush(now Time) {
	k.begin(now)
	for h := k.holders.oldest(); h != nil; h = k.holders.oldest() {
		k.withHolder(h.key, func() { h.flush() })
	}
	for key, kept := range k.remnants { // suspects that have expired still count
		r, _ := k.keys.find(key)
		kept.count = 0
		k.keepRemnant(r, kept)
	}
	k.busy = false
}

// SkipTo gives up on all that the key is missing below pos. It does nothing for an unknown key.
func (k *Keyed[K, T]) SkipTo(now Time, key K, pos uint64) {
	k.onKnownKey(now, key, func(h *holder[K, T]) { h.SkipTo(k.now, pos) })
}

// Reset makes the key start again at first. It does nothing for an unknown key.
func (k *Keyed[K, T]) Reset(now Time, key K, first uint64) {
	k.onKnownKey(now, key, func(h *holder[K, T]) { h.Reset(k.now, first) })
}

func (k *Keyed[K, T]) onKnownKey(now Time, key K, call func(*holder[K, T])) {
	k.begin(now)
	if r, _ := k.keys.find(key); r != nil {
		k.withHolder(key, func() { call(r.holder) })
	}
	k.busy = false
}

// Next returns the position that the key expects, or false if it is unknown or joining.
func (k *Keyed[K, T]) Next(key K) (pos uint64, ok bool) {
	switch r, _ := k.keys.find(key); {
	case r == nil:
		return 0, false
	case r.holder != nil && r.holder.Engine != nil:
		return r.holder.Next()
	default:
		return r.next, !r.joining
	}
}

// Gaps yields the key's gaps, as [Engine.Gaps] does.
func (k *Keyed[K, T]) Gaps(now Time, key K) iter.Seq[Gap] {
	k.mustBeIdle()
	gaps := slices.Values([]Gap(nil))
	if r, _ := k.keys.find(key); r != nil && r.holder != nil {
		k.read(r, func(e *Engine[T]) { gaps = e.Gaps(max(now, k.now)) })
	}
	return gaps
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
	for _, h := range k.holders.inOrder() {
		if waited := max(now, k.now).Sub(h.heldSince()); waited >= atLeast {
			next, _ := k.Next(h.key)
			stuck = append(stuck, StuckKey[K]{h.key, next, h.count(), waited})
		}
	}
	return stuck
}

func (k *Keyed[K, T]) mustBeIdle() {
	if k.busy {
		panic(reentered)
	}
}

func (k *Keyed[K, T]) enter(now Time) {
	k.mustBeIdle()
	k.busy, k.now = true, max(k.now, now)
}

func (k *Keyed[K, T]) begin(now Time) {
	if k.enter(now); k.now > k.wake {
		k.expire(k.now - 1)
	}
}
