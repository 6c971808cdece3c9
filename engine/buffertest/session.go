package buffertest

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"weak"

	"github.com/reseq/reseq/engine"
)

// session drives one buffer beside a sorted list of what it should hold.
type session struct {
	buffer  engine.Buffer[*Value]
	shape   shape
	random  *rand.Rand
	floor   uint64
	now     engine.Time
	held    []item
	offered []weak.Pointer[Value] // every value so far, by serial
}

type item struct {
	pos   uint64
	entry engine.Entry[*Value]
}

func (s *session) run() error {
	for _, step := range []func() error{
		s.checkContents, s.fill, s.checkReleased, s.drain, s.fill, s.drain, s.checkReleased,
		s.fill, s.reset, s.checkReleased, s.fill, s.drain, s.longRun,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) fill() error {
	for range 4 * s.shape.fill {
		var err error
		switch roll := s.random.IntN(100); {
		case len(s.held) >= s.shape.fill || roll < 4:
			err = s.takeLowestRun()
		case roll < 12:
			err = s.takeRun(s.floor)
		case roll < 20:
			err = s.remove()
		case roll < 24:
			err = s.insertBatch()
		default:
			err = s.insert()
		}
		if err = cmp.Or(err, s.checkLowest()); err != nil {
			return err
		}
	}
	return s.checkContents()
}

func (s *session) drain() error {
	for len(s.held) > 0 {
		if err := cmp.Or(s.takeLowestRun(), s.checkLowest()); err != nil {
			return err
		}
	}
	// With nothing held, the engine moves on without telling the buffer.
	s.floor = s.somePos()
	return s.checkContents()
}

// longRun fills a stretch from its middle outwards, and takes it as one run.
func (s *session) longRun() error {
	length := min(3*uint64(s.shape.fill), lastPos-min(s.floor, lastPos))
	for i := range length {
		pos := s.floor + length/2 + i/2
		if i%2 == 1 {
			pos -= i
		}
		if err := s.insertAt(pos); err != nil {
			return err
		}
	}
	return s.drain()
}

func (s *session) reset() error {
	s.buffer.Reset()
	s.held, s.floor = nil, s.shape.first
	return s.checkContents()
}

func (s *session) insert() error {
	if s.floor > lastPos {
		return s.reset()
	}
	return s.insertAt(s.somePos())
}

func (s *session) insertAt(pos uint64) error {
	entry := engine.Entry[*Value]{Value: s.newValue(), Arrived: s.tick()}
	if got, want := s.buffer.Insert(s.floor, pos, entry), s.expect(pos, entry); got != want {
		return fmt.Errorf("Insert at %d returned %t, want %t", pos, got, want)
	}
	return nil
}

func (s *session) insertBatch() error {
	buffer, ok := s.buffer.(engine.BatchBuffer[*Value])
	if !ok {
		return nil
	}
	arrived, want := s.tick(), []int{-1} // the first element shows that the call appends
	var wantHighest uint64
	batch := make([]engine.Message[*Value], s.random.IntN(40))
	for i := range batch {
		m := engine.Message[*Value]{Pos: s.somePos() - 2, Value: s.newValue()}
		if m.Pos == lastPos || s.random.IntN(100) == 0 {
			m.Pos = lastPos + 1
		}
		if m.Pos >= s.floor && m.Pos <= lastPos && s.expect(m.Pos, engine.Entry[*Value]{Value: m.Value, Arrived: arrived}) {
			wantHighest = max(wantHighest, m.Pos)
		} else {
			want = append(want, i)
		}
		batch[i] = m
	}
	before := slices.Clone(batch)
	if got, highest := buffer.InsertBatch(s.floor, arrived, batch, []int{-1}); !slices.Equal(got, want) || highest != wantHighest {
		return fmt.Errorf("InsertBatch returned %v, %d; want %v, %d", got, highest, want, wantHighest)
	}
	if !slices.Equal(batch, before) {
		return errors.New("InsertBatch changed the caller's slice")
	}
	return nil
}

func (s *session) remove() error {
	pos := s.somePos()
	if len(s.held) > 0 && s.random.IntN(2) == 0 {
		pos = s.held[s.random.IntN(len(s.held))].pos
	}
	var want engine.Entry[*Value]
	i, held := s.find(pos)
	if held {
		want = s.held[i].entry
		s.held = slices.Delete(s.held, i, i+1)
	}
	if got, ok := s.buffer.Remove(pos); ok != held || held && got != want {
		return fmt.Errorf("Remove(%d) returned %v, %t; want %v, %t", pos, got, ok, want, held)
	}
	return nil
}

func (s *session) takeLowestRun() error {
	if len(s.held) == 0 {
		return nil
	}
	return s.takeRun(s.held[0].pos)
}

func (s *session) takeRun(pos uint64) error {
	s.floor = pos
	for more := true; more; {
		var run []engine.Entry[*Value]
		if run, more = s.buffer.TakeRun(s.floor); more && len(run) == 0 {
			return fmt.Errorf("TakeRun(%d) set more on an empty run", s.floor)
		}
		for i := range run {
			if len(s.held) == 0 || s.held[0] != (item{s.floor, run[i]}) {
				return fmt.Errorf("TakeRun(%d) returned an entry for %d that is not the one held", pos, s.floor)
			}
			run[i].Value = nil
			s.held[0] = item{}
			s.held = s.held[1:]
			s.floor++
		}
	}
	if len(s.held) > 0 && s.held[0].pos == s.floor {
		return fmt.Errorf("TakeRun(%d) stopped before %d without setting more", pos, s.floor)
	}
	return nil
}

func (s *session) checkLowest() error {
	got, ok := s.buffer.Lowest()
	switch {
	case ok != (len(s.held) > 0):
		return fmt.Errorf("Lowest returned %t", ok)
	case ok && got != s.held[0].pos:
		return fmt.Errorf("Lowest returned %d, want %d", got, s.held[0].pos)
	}
	return nil
}

func (s *session) checkContents() error {
	var got []item
	for pos, entry := range s.buffer.All() {
		got = append(got, item{pos, entry})
	}
	if !slices.Equal(got, s.held) {
		return fmt.Errorf("All yielded %d entries that are not those held, in rising order", len(got))
	}
	yields, stopAfter := 0, 1+s.random.IntN(len(s.held)+1)
	s.buffer.All()(func(uint64, engine.Entry[*Value]) bool { yields++; return yields < stopAfter })
	if yields > stopAfter {
		return errors.New("All went on after yield returned false")
	}
	return s.checkLowest()
}

func (s *session) checkReleased() error {
	runtime.GC()
	held := make([]bool, len(s.offered))
	for _, it := range s.held {
		held[it.entry.Value.serial] = true
	}
	for serial, value := range s.offered {
		if !held[serial] && value.Value() != nil {
			return errors.New("the buffer still refers to a value that it gave up")
		}
	}
	return nil
}

// expect records an insert in the reference list, and reports whether it should succeed.
func (s *session) expect(pos uint64, entry engine.Entry[*Value]) bool {
	i, held := s.find(pos)
	if !held {
		s.held = slices.Insert(s.held, i, item{pos, entry})
	}
	return !held
}

func (s *session) find(pos uint64) (int, bool) {
	return slices.BinarySearchFunc(s.held, pos, func(it item, pos uint64) int { return cmp.Compare(it.pos, pos) })
}

func (s *session) somePos() uint64 {
	if s.floor >= lastPos {
		return s.floor
	}
	return s.floor + min(s.shape.distance(s.random), lastPos-s.floor)
}

func (s *session) newValue() *Value {
	value := &Value{serial: len(s.offered)}
	s.offered = append(s.offered, weak.Make(value))
	return value
}

func (s *session) tick() engine.Time {
	s.now++
	return s.now
}
