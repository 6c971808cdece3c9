package eventtime

import (
	"cmp"
	"math"
	"sync/atomic"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/internal/snapshot"
)

const (
	earliest engine.Time = math.MinInt64
	never    engine.Time = math.MaxInt64
)

const reentered = "eventtime: called from its own handler, or after that handler panicked"

// Sorter puts the messages of one or many sources in the order of their times. One goroutine may use it at a time.
type Sorter[T any] struct {
	now  engine.Time
	wake engine.Time // a lower bound on all deadlines, present and future
	busy bool        // a call is under way, or a handler's panic ended it
	halt uint32      // a Concurrent sets it when its context ends, and nothing more is sent

	// These are on the senders' clock, and only rise. Every time in the queue is above the watermark and not below
	// lastSent. The message with the highest time is in the queue unless it was sent.
	highest   engine.Time // of the accepted times
	followed  engine.Time // the highest time of the slowest source
	watermark engine.Time
	lastSent  engine.Time

	// Push may take its fast path while onlySource is not nil. With more than heldLimit held, it must check Capacity and
	// update the peak.
	onlySource *source[T]
	heldLimit  int

	queue    queue[T]
	totals   snapshot.SorterTotals
	handler  Handler[T]
	config   Config
	waiting  waitList[T]
	sources  sources[T]
	suspects suspects[T]
}

// New returns a sorter that has seen no source.
func New[T any](config Config, handler Handler[T]) (*Sorter[T], error) {
	if err := cmp.Or(config.Validate(), handler.check()); err != nil {
		return nil, err
	}
	config.Capacity = min(cmp.Or(config.Capacity, DefaultCapacity), highestCapacity)
	config.MaxSources = cmp.Or(config.MaxSources, DefaultMaxSources)
	s := &Sorter[T]{
		now: earliest, wake: earliest, highest: earliest, followed: earliest, watermark: earliest, lastSent: earliest,
		queue: newQueue[T](), handler: handler, config: config,
	}
	s.sources.init()
	return s, nil
}

// Push is PushFrom for a stream with one source, whose name is "".
func (s *Sorter[T]) Push(now, at engine.Time, value T) engine.Reason {
	if s.onlySource == nil || s.busy || now < s.now || now > s.wake || at <= s.watermark || at < s.lastSent || s.queue.ringIsFull() {
		return s.PushFrom(now, "", at, value)
	}
	s.busy, s.now, s.onlySource.lastSeen = true, now, now
	if at < s.highest {
		s.totals.Disorder = max(s.totals.Disorder, uint64(s.highest-at))
		e := s.queue.insert(at)
		e.Arrived, e.Value = now, value
	} else {
		e := s.queue.appendLatest()
		e.At, e.Arrived, e.Value = at, now, value
		s.highest, s.followed, s.onlySource.highest, s.watermark = at, at, at, at-engine.Time(s.config.Lateness)
		s.release()
	}
	if s.queue.len() > s.heldLimit {
		s.makeRoom()
	}
	s.busy = false
	return 0
}

// PushFrom takes in one message of a source, after firing the deadlines before now. Its time, at, is in nanoseconds.
// It returns why the message was dropped, or zero if it was sent or is held.
func (s *Sorter[T]) PushFrom(now engine.Time, source string, at engine.Time, value T) engine.Reason {
	s.begin(now)
	dropped := s.arrive(source, at, &value)
	s.busy = false
	return dropped
}

func (s *Sorter[T]) arrive(name string, at engine.Time, value *T) (dropped engine.Reason) {
	src := s.markSeen(name)
	if s.config.MaxAhead == 0 || !s.setAside(src, at, value) {
		if at < s.followed {
			s.totals.Disorder = max(s.totals.Disorder, uint64(s.followed-at))
		}
		switch {
		case at < s.lastSent:
			dropped = engine.Late
			s.drop(at, *value, dropped)
		case at <= s.watermark && s.watermark > earliest && !s.isHalted():
			s.lastSent = at
			s.handler.Send(Sent[T]{At: at, Value: *value, Waited: s.countSend(s.now), Reason: engine.Passthru})
		default:
			s.hold(at, s.now, value)
		}
		src.highest, s.highest = max(src.highest, at), max(s.highest, at)
	}
	s.settle()
	return dropped
}

func (s *Sorter[T]) hold(at, arrived engine.Time, value *T) {
	e := s.queue.insert(at)
	e.Arrived, e.Value = arrived, *value
}

// settle must run after every change. It moves the watermark, and sends the messages that this releases.
func (s *Sorter[T]) settle() {
	if s.config.MaxAhead > 0 {
		s.judgeSuspects()
	}
	followed := s.highest
	if slowest := s.sources.slowest(); slowest != nil {
		followed = slowest.highest
	}
	s.followed = max(s.followed, followed)
	// The watermark stays if the difference overflows, or it was restored from a sorter with less Lateness.
	watermark := s.followed - engine.Time(s.config.Lateness)
	follows := watermark <= s.followed && watermark >= s.watermark
	if follows {
		s.watermark = watermark
	}
	s.release()
	if s.queue.len() > s.heldLimit || s.suspects.held > 0 {
		s.makeRoom()
	}
	s.onlySource = nil
	if only := s.sources.only(); only != nil && only.name == "" && only.highest == s.highest && s.config.MaxAhead == 0 && follows {
		s.onlySource = only
	}
}

// makeRoom sends early while more than Capacity are held, and updates the peak.
func (s *Sorter[T]) makeRoom() {
	for s.queue.len() > s.config.Capacity && !s.isHalted() {
		s.sendEarly(engine.Full, &s.totals.Full)
	}
	s.totals.PeakHeld = max(s.totals.PeakHeld, s.held())
	s.heldLimit = min(s.totals.PeakHeld, s.config.Capacity)
}

// A message is counted and has left the queue before the handler is called, so that a panic leaves it in exactly one place.

// release sends what the watermark has reached.
func (s *Sorter[T]) release() {
	for q := &s.queue; !q.isEmpty() && !s.isHalted(); {
		e := q.slot(q.head)
		if q.radix.lowest < e.At {
			if q.radix.lowest > s.watermark {
				return
			}
			e = q.radix.take()
		} else {
			if e.At > s.watermark {
				return
			}
			q.head++
		}
		var zero T
		sent := Sent[T]{At: e.At, Value: e.Value, Waited: s.countSend(e.Arrived), Reason: engine.Buffered}
		s.lastSent, e.Value = e.At, zero
		s.handler.Send(sent)
	}
}

// sendEarly sends the earliest message of a queue that is not empty.
func (s *Sorter[T]) sendEarly(reason engine.Reason, count *uint64) {
	var zero T
	e := s.queue.take()
	sent := Sent[T]{At: e.At, Value: e.Value, Waited: s.countSend(e.Arrived), Reason: reason}
	s.lastSent, e.Value = e.At, zero
	*count++
	s.handler.Send(sent)
}

func (s *Sorter[T]) drop(at engine.Time, value T, reason engine.Reason) {
	s.countDrop(reason)
	if s.handler.Drop != nil {
		s.handler.Drop(Dropped[T]{At: at, Value: value, Reason: reason})
	}
}

// Flush sends all that is held, after firing the deadlines before now. That includes suspects.
// The sorter stays usable, and what is earlier than the last of them is late from then on.
func (s *Sorter[T]) Flush(now engine.Time) {
	s.begin(now)
	s.flush()
	s.busy = false
}

func (s *Sorter[T]) flush() {
	s.acceptFirst()
	s.takeInUpTo(never)
	for !s.queue.isEmpty() && !s.isHalted() {
		s.sendEarly(engine.Flush, &s.totals.Flush)
	}
	s.settle()
}

// Watermark returns the time up to which messages are sent as they come, or false while there is none. It never goes back.
func (s *Sorter[T]) Watermark() (at engine.Time, ok bool) { return s.watermark, s.followed > earliest }

func (s *Sorter[T]) isHalted() bool { return atomic.LoadUint32(&s.halt) != 0 }

func (s *Sorter[T]) mustBeIdle() {
	if s.busy {
		panic(reentered)
	}
}

// begin starts a call, and fires the deadlines before now.
func (s *Sorter[T]) begin(now engine.Time) {
	s.mustBeIdle()
	s.busy, s.now = true, max(s.now, now)
	if s.now > s.wake {
		s.expire(s.now - 1)
	}
}
