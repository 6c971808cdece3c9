package engine

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
)

// snapshot is the body of a snapshot. An [Engine] has one stream, with no key.
type snapshot[K comparable, T any] struct {
	keyed   bool
	totals  savedTotals
	learner savedLearner
	count   int // of streams
	// stream gives each in turn, so that writing needs only one at a time.
	stream func(number int) *savedKey[K, T]

	keysExpired, keysEvicted, crowded uint64
}

type savedKey[K comparable, T any] struct {
	savedStream[T]
	key      K
	epoch    uint64
	lastSeen Time
	serial   uint64
	grace    grace
}

func (s *snapshot[K, T]) code(c *coder, keys Codec[K], values Codec[T]) {
	keyed := s.keyed
	c.flag(&keyed)
	c.require(keyed == s.keyed, "an Engine and a Keyed cannot restore each other's state")
	s.totals.code(c)
	s.learner.code(c)
	c.number(&s.keysExpired)
	c.number(&s.keysEvicted)
	c.number(&s.crowded)
	bounded(c, &s.count, math.MaxInt)
	for number := 0; number < s.count && c.err == nil; number++ {
		k := s.stream(number)
		if k.code(c, values); !s.keyed {
			continue
		}
		encoded(c, &k.key, keys)
		c.number(&k.epoch)
		c.instant(&k.lastSeen)
		c.number(&k.serial)
		if c.flag(&k.grace.hadEpoch); k.grace.hadEpoch {
			c.number(&k.grace.previousEpoch)
			c.instant(&k.grace.epochChangedAt)
		}
	}
}

func (s *snapshot[K, T]) write(w io.Writer, now Time, keys Codec[K], values Codec[T]) error {
	if values.Encode == nil || s.keyed && keys.Encode == nil {
		return errors.New("engine: Codec.Encode is nil")
	}
	c := coder{now: now}
	if s.code(&c, keys, values); c.err != nil {
		return c.err
	}
	return writeFrame(w, c.data)
}

// read checks all of the snapshot, so that applying it cannot fail half-way.
func (s *snapshot[K, T]) read(r io.Reader, now Time, config Config, keys Codec[K], values Codec[T]) (streams []*savedKey[K, T], err error) {
	if values.Decode == nil || s.keyed && keys.Decode == nil {
		return nil, errors.New("engine: Codec.Decode is nil")
	}
	body, err := readFrame(r)
	if err != nil {
		return nil, err
	}
	s.stream = func(number int) *savedKey[K, T] {
		streams = append(streams, new(savedKey[K, T]))
		return streams[number]
	}
	c := coder{reading: true, data: body, now: now}
	s.code(&c, keys, values)
	c.require(len(c.data) == 0, "it has bytes left over")
	c.require(s.keyed || len(streams) == 1, "it has no single stream")
	seen := make(map[K]bool, len(streams))
	for i, stream := range streams {
		stream.check(&c)
		seen[stream.key] = true
		c.require(len(seen) == i+1 && seen[stream.key], "a key stands twice")
	}
	for i := 0; i < len(streams) && c.err == nil; i++ {
		c.err = streams[i].fitTo(config)
	}
	return streams, c.err
}

var errNotFresh = errors.New("engine: Restore needs a new engine")

// Snapshot writes the engine's state, and changes nothing. What is sent
// afterwards is sent again by an engine that is restored from it.
func (e *Engine[T]) Snapshot(w io.Writer, now Time, values Codec[T]) error {
	if e.busy {
		panic(reentered)
	}
	now = max(now, e.now)
	stats := e.Stats()
	s := snapshot[struct{}, T]{
		totals:  savedTotals{stats.Sent, stats.SentBuffered, e.peakHeld, e.counters},
		learner: e.learner.save(),
		count:   1,
		stream:  func(int) *savedKey[struct{}, T] { return &savedKey[struct{}, T]{savedStream: e.save(now)} },
	}
	return s.write(w, now, Codec[struct{}]{}, values)
}

// Restore gives a new engine the state of a snapshot, on whichever buffer and
// clock. Now stands for the time of the snapshot, so the waits that remained
// then remain now. The config is the engine's own. After an error, the engine is as it was.
func (e *Engine[T]) Restore(r io.Reader, now Time, values Codec[T]) error {
	if e.busy || e.now != earliest || e.Stats().Pushed > 0 {
		return errNotFresh
	}
	var s snapshot[struct{}, T]
	streams, err := s.read(r, now, e.config, Codec[struct{}]{}, values)
	if err != nil {
		return err
	}
	e.now, e.counters, e.peakHeld = now, s.totals.counters, s.totals.peakHeld
	e.counters.stored = s.totals.buffered
	e.resume(&streams[0].savedStream)
	e.origin = e.next - s.totals.sent - sum(e.counters.skipped)
	e.learner.resume(s.learner)
	e.updateTimeout()
	e.notePeak()
	return nil
}

// Snapshot writes the state of all keys, as [Engine.Snapshot] does.
func (k *Keyed[K, T]) Snapshot(w io.Writer, now Time, keys Codec[K], values Codec[T]) error {
	k.mustBeIdle()
	now = max(now, k.now)
	t := &k.totals
	s := snapshot[K, T]{
		keyed: true, totals: savedTotals{t.sent, t.buffered, t.peakHeld, t.counters}, count: k.keys.len,
		keysExpired: t.keysExpired, keysEvicted: t.keysEvicted, crowded: t.crowded,
	}
	ranks := make(map[*holder[K, T]]uint64, len(k.holders))
	for i, h := range k.holdersBySerial() {
		ranks[h] = uint64(i + 1)
	}
	var saved savedKey[K, T]
	s.stream = func(number int) *savedKey[K, T] {
		r := k.keys.at(uint32(number))
		k.read(r, func(e *Engine[T]) {
			saved = savedKey[K, T]{e.save(now), r.key, r.epoch, r.lastSeen, ranks[r.holder], k.graceOf(r.key, now)}
		})
		for i := range saved.gaps {
			saved.gaps[i].since = never // only AdaptLate needs an age, and an idle key has none
		}
		return &saved
	}
	return s.write(w, now, keys, values)
}

// Restore gives a new keyed engine the state of a snapshot, as [Engine.Restore] does.
func (k *Keyed[K, T]) Restore(r io.Reader, now Time, keys Codec[K], values Codec[T]) error {
	if k.busy || k.now != earliest || k.keys.len > 0 {
		return errNotFresh
	}
	s := snapshot[K, T]{keyed: true}
	streams, err := s.read(r, now, k.config.Config, keys, values)
	if err != nil {
		return err
	}
	k.now = now
	k.totals = keyedTotals{s.totals.sent, s.totals.buffered, 0, s.totals.peakHeld, s.totals.counters, s.keysExpired, s.keysEvicted, s.crowded}
	for _, stream := range streams {
		k.resumeKey(stream)
	}
	// Holders were attached in the order of the keys, but ties between them go by the order that they had.
	holders := k.holdersBySerial()
	k.holders, k.attached = nil, 0
	for _, h := range holders {
		k.attached++
		h.serial, h.since = k.attached, math.MinInt64
		k.holders.add(h)
	}
	return nil
}

func (k *Keyed[K, T]) holdersBySerial() []*holder[K, T] {
	return slices.SortedFunc(slices.Values(k.holders), func(a, b *holder[K, T]) int { return cmp.Compare(a.serial, b.serial) })
}

func (k *Keyed[K, T]) resumeKey(s *savedKey[K, T]) {
	r := k.newRecord(s.key, s.lastSeen)
	r.epoch = s.epoch
	k.keepGrace(s.key, s.grace)
	k.withHolder(s.key, func() {
		r.holder.resume(&s.savedStream)
		r.holder.serial = s.serial
		k.totals.held += r.holder.allHeld()
	})
}
