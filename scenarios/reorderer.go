package scenarios

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/eventtime"
)

// reorderer is an Engine, a Keyed or a Sorter with its audit, as a replay drives it.
type reorderer interface {
	// start makes the engine anew, and keeps the audit.
	start(config Config) error
	push(m *Message, ticket uint64)
	expect(heartbeat *Message)
	Deadline() (at engine.Time, ok bool)
	Advance(now engine.Time)
	Flush(now engine.Time)
	SetMaxWait(now engine.Time, maxWait time.Duration) error
	snapshot(w io.Writer) error
	restore(r io.Reader) error

	gaps(key uint32) []engine.Gap
	// noteStuck fills in what is waiting after the last arrival, and noteTotals the rest.
	noteStuck(r *Result)
	noteTotals(r *Result)
}

func newReorderer[V Value](j *journal, newBuffer func() engine.Buffer[V]) reorderer {
	switch {
	case j.source.Order == ByTime:
		return &sorter{timeAudit: newTimeAudit(j), senders: j.source.Senders()}
	case j.source.Keyed:
		return &keyed[V]{audit: newPositionAudit(j), newBuffer: newBuffer}
	}
	return &single[V]{audit: newPositionAudit(j), newBuffer: newBuffer}
}

type single[V Value] struct {
	*engine.Engine[V]
	audit     *positionAudit
	newBuffer func() engine.Buffer[V]
	value     V
}

func (s *single[V]) start(config Config) (err error) {
	a := s.audit
	s.Engine, err = engine.NewWithBuffer(config.Config, engine.Handler[V]{
		Send:    func(s engine.Sent[V]) { a.send(0, s.Pos, s.Value[0], s.Waited, s.Reason) },
		Drop:    func(d engine.Dropped[V]) { a.drop(d.Pos, d.Value[0], d.Reason) },
		Skip:    func(s engine.Skipped) { a.skip(0, s) },
		Restart: func(r engine.Restarted) { a.restart(0, r) },
		Size:    Size[V],
		Count:   countOf[V](a),
	}, s.newBuffer())
	return err
}

func (s *single[V]) push(m *Message, ticket uint64) {
	s.value[0] = ticket
	s.Push(s.audit.now, m.Pos, s.value)
}

func (s *single[V]) expect(m *Message)          { s.Expect(s.audit.now, m.Pos) }
func (s *single[V]) snapshot(w io.Writer) error { return s.Snapshot(w, s.audit.now, fixedSize[V]()) }
func (s *single[V]) restore(r io.Reader) error  { return s.Restore(r, s.audit.now, fixedSize[V]()) }
func (s *single[V]) gaps(uint32) []engine.Gap   { return slices.Collect(s.Gaps(s.audit.now)) }

func (s *single[V]) noteStuck(r *Result) {
	if gaps := s.gaps(0); s.Stats().Held > 0 || len(gaps) > 0 {
		r.Stuck = []StuckKey{{Gaps: gaps}}
	}
}

func (s *single[V]) noteTotals(r *Result) {
	s.audit.sumUp(r, engine.KeyedStats{Stats: s.Stats(), Keys: 1})
}

type keyed[V Value] struct {
	*engine.Keyed[uint32, V]
	audit     *positionAudit
	newBuffer func() engine.Buffer[V]
	value     V
}

func (k *keyed[V]) start(config Config) (err error) {
	a := k.audit
	k.Keyed, err = engine.NewKeyedWithBuffer(config.KeyedConfig, engine.KeyedHandler[uint32, V]{
		Send: func(key uint32, s engine.Sent[V]) { a.send(key, s.Pos, s.Value[0], s.Waited, s.Reason) },
		Drop: func(_ uint32, d engine.Dropped[V]) { a.drop(d.Pos, d.Value[0], d.Reason) },
		Skip: a.skip, Restart: a.restart, Size: Size[V], Count: countOf[V](a), First: a.first, Remove: a.remove, Crowded: a.crowded,
	}, k.newBuffer)
	return err
}

func (k *keyed[V]) push(m *Message, ticket uint64) {
	k.audit.noteFirst(m)
	k.value[0] = ticket
	k.PushEpoch(k.audit.now, m.Key, uint64(m.Epoch), m.Pos, k.value)
}

func (k *keyed[V]) expect(m *Message) { k.Expect(k.audit.now, m.Key, uint64(m.Epoch), m.Pos) }

func (k *keyed[V]) snapshot(w io.Writer) error {
	return k.Snapshot(w, k.audit.now, fixedSize[uint32](), fixedSize[V]())
}

func (k *keyed[V]) restore(r io.Reader) error {
	return k.Restore(r, k.audit.now, fixedSize[uint32](), fixedSize[V]())
}

func (k *keyed[V]) gaps(key uint32) []engine.Gap { return slices.Collect(k.Gaps(k.audit.now, key)) }
func (k *keyed[V]) noteTotals(r *Result)         { k.audit.sumUp(r, k.Stats()) }

func (k *keyed[V]) noteStuck(r *Result) {
	for _, s := range k.Stuck(k.audit.now, 0) {
		r.Stuck = append(r.Stuck, StuckKey{s.Key, k.gaps(s.Key)})
	}
}

// sorter announces its senders at the first arrival. It finishes none, as a receiver cannot tell an end from a silence.
type sorter struct {
	*eventtime.Sorter[uint64]
	*timeAudit
	senders []string // nil if there is only one
}

func (s *sorter) start(Config) (err error) {
	s.Sorter, err = eventtime.New(s.source.SorterConfig(), eventtime.Handler[uint64]{Send: s.send, Drop: s.drop, Restart: s.restart})
	return err
}

func (s *sorter) push(m *Message, ticket uint64) {
	if s.senders == nil {
		s.Push(s.now, m.Origin, ticket)
		return
	}
	if s.pushed == 1 {
		for _, name := range s.senders {
			s.Announce(s.now, name)
		}
	}
	s.PushFrom(s.now, s.source.Keys[m.Key], m.Origin, ticket)
}

func (s *sorter) SetMaxWait(engine.Time, time.Duration) error {
	return errors.New("the max wait of a sorter cannot be changed")
}

// expect has nothing to do, as a heartbeat announces only a position.
func (s *sorter) expect(*Message)            {}
func (s *sorter) snapshot(w io.Writer) error { return s.Snapshot(w, s.now, fixedSize[uint64]()) }
func (s *sorter) restore(r io.Reader) error  { return s.Restore(r, s.now, fixedSize[uint64]()) }
func (s *sorter) gaps(uint32) []engine.Gap   { return nil }
func (s *sorter) noteTotals(r *Result)       { s.sumUp(r, s.Stats()) }

func (s *sorter) noteStuck(r *Result) {
	r.Sorter.Announced, r.Sorter.HeldAtEnd = len(s.senders), s.Stats().Held
	if slowest, ok := s.Slowest(); ok && len(s.senders) > 1 {
		r.Sorter.Slowest = &slowest
	}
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
