package scenarios

import (
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
)

// reorderer is an Engine or a Keyed, as a replay drives it.
type reorderer[V Value] interface {
	push(now engine.Time, key, epoch uint32, pos uint64, value V)
	expect(now engine.Time, key, epoch uint32, end uint64)
	Deadline() (at engine.Time, ok bool)
	Advance(now engine.Time)
	Flush(now engine.Time)
	SetMaxWait(now engine.Time, maxWait time.Duration) error
	stats() engine.KeyedStats
	gaps(now engine.Time, key uint32) []engine.Gap
	stuck(now engine.Time) []StuckKey
	snapshot(w io.Writer, now engine.Time) error
	restore(r io.Reader, now engine.Time) error
}

func newReorderer[V Value](isKeyed bool, config engine.KeyedConfig, a *audit, newBuffer func() engine.Buffer[V]) (reorderer[V], error) {
	if isKeyed {
		k, err := engine.NewKeyedWithBuffer(config, engine.KeyedHandler[uint32, V]{
			Send: func(key uint32, s engine.Sent[V]) { a.send(key, s.Pos, s.Value[0], s.Waited, s.Reason) },
			Drop: func(key uint32, d engine.Dropped[V]) { a.drop(key, d.Pos, d.Value[0], d.Reason) },
			Skip: a.skip, Restart: a.restart, Size: Size[V], Count: countOf[V](a), First: a.first, Remove: a.remove, Crowded: a.crowded,
		}, newBuffer)
		return keyed[V]{k}, err
	}
	e, err := engine.NewWithBuffer(config.Config, engine.Handler[V]{
		Send:    func(s engine.Sent[V]) { a.send(0, s.Pos, s.Value[0], s.Waited, s.Reason) },
		Drop:    func(d engine.Dropped[V]) { a.drop(0, d.Pos, d.Value[0], d.Reason) },
		Skip:    func(s engine.Skipped) { a.skip(0, s) },
		Restart: func(r engine.Restarted) { a.restart(0, r) },
		Size:    Size[V],
		Count:   countOf[V](a),
	}, newBuffer())
	return single[V]{e}, err
}

type single[V Value] struct{ *engine.Engine[V] }

func (s single[V]) push(now engine.Time, _, _ uint32, pos uint64, value V) { s.Push(now, pos, value) }

func (s single[V]) expect(now engine.Time, _, _ uint32, end uint64) { s.Expect(now, end) }

func (s single[V]) gaps(now engine.Time, _ uint32) []engine.Gap { return slices.Collect(s.Gaps(now)) }

func (s single[V]) stats() engine.KeyedStats { return engine.KeyedStats{Stats: s.Stats(), Keys: 1} }

func (s single[V]) stuck(now engine.Time) []StuckKey {
	gaps := s.gaps(now, 0)
	if s.Stats().Held == 0 && len(gaps) == 0 {
		return nil
	}
	return []StuckKey{{Gaps: gaps}}
}

func (s single[V]) snapshot(w io.Writer, now engine.Time) error {
	return s.Snapshot(w, now, fixedSize[V]())
}

func (s single[V]) restore(r io.Reader, now engine.Time) error {
	return s.Restore(r, now, fixedSize[V]())
}

type keyed[V Value] struct{ *engine.Keyed[uint32, V] }

func (k keyed[V]) push(now engine.Time, key, epoch uint32, pos uint64, value V) {
	k.PushEpoch(now, key, uint64(epoch), pos, value)
}

func (k keyed[V]) expect(now engine.Time, key, epoch uint32, end uint64) {
	k.Expect(now, key, uint64(epoch), end)
}

func (k keyed[V]) gaps(now engine.Time, key uint32) []engine.Gap {
	return slices.Collect(k.Gaps(now, key))
}

func (k keyed[V]) stats() engine.KeyedStats { return k.Stats() }

func (k keyed[V]) stuck(now engine.Time) (keys []StuckKey) {
	for _, s := range k.Stuck(now, 0) {
		keys = append(keys, StuckKey{s.Key, k.gaps(now, s.Key)})
	}
	return keys
}

func (k keyed[V]) snapshot(w io.Writer, now engine.Time) error {
	return k.Snapshot(w, now, fixedSize[uint32](), fixedSize[V]())
}

func (k keyed[V]) restore(r io.Reader, now engine.Time) error {
	return k.Restore(r, now, fixedSize[uint32](), fixedSize[V]())
}

func fixedSize[T any]() engine.Codec[T] {
	return engine.Codec[T]{
		Encode: func(value T) ([]byte, error) { return binary.Append(nil, binary.BigEndian, value) },
		Decode: func(data []byte) (value T, err error) {
			_, err = binary.Decode(data, binary.BigEndian, &value)
			return value, err
		},
	}
}
