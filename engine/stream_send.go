package engine

import (
	"time"

	"github.com/reseq/reseq/internal/ring"
)

// Each message is counted and has left the store before its handler is called.
// So a handler sees it in the statistics, and its panic leaves every message in exactly one place.

// pass moves on past the message at next, and returns the event for the caller to send.
func (s *stream[T]) pass(sh *shared[T], value T) Sent[T] {
	s.next++
	sh.passed++
	return Sent[T]{Pos: s.next - 1, Value: value, Reason: Passthru}
}

// sendNext sends a message that has come in its turn, and the held ones that follow it.
func (s *stream[T]) sendNext(sh *shared[T], value T) {
	if sh.handler.SendRun != nil {
		s.passAsRun(sh, value)
		return
	}
	sh.handler.Send(s.pass(sh, value))
	if s.stored() > 0 {
		s.sendHeld(sh)
	}
}

// passAll sends messages as long as each is the next, and counts them. Nothing is held.
func (s *stream[T]) passAll(sh *shared[T], batch []Message[T]) int {
	sent := Sent[T]{Reason: Passthru} // a literal for each message would zero a large value first
	for i := range batch {
		if sh.isHalted() {
			return i
		}
		if sent.Pos = batch[i].Pos; sent.Pos != s.next {
			return i
		}
		sent.Value = batch[i].Value
		s.next = sent.Pos + 1
		sh.passed++
		sh.handler.Send(sent)
	}
	return len(batch)
}

// sendHeld sends the held messages that follow on from next. Its own loop has only the usual case.
// A key that stores nothing may have no slots, and must not get here.
func (s *stream[T]) sendHeld(sh *shared[T]) {
	sent := Sent[T]{Reason: Buffered}
	if sh.waits.usualBelow == 0 {
		sh.sendAnyHeld(s, sh)
		return
	}
	for {
		pos := s.next
		slot := s.ring.Slot(pos)
		if slot.Stamp == 0 {
			if pos != s.firstFar() {
				return
			}
			break
		}
		sent.Waited = time.Duration(ring.Stamp(sh.now) - slot.Stamp)
		total := sh.waits.total + sent.Waited
		if uint64(sent.Waited) >= sh.waits.usualBelow || total < 0 {
			break
		}
		sh.waits.total = total
		sent.Pos, sent.Value = pos, slot.Value
		*slot = ring.Slot[T]{}
		s.ring.Len--
		s.next = pos + 1
		sh.buffered++
		sh.handler.Send(sent)
	}
	sh.sendAnyHeld(s, sh)
}

func (s *stream[T]) sendFromRing(sh *shared[T]) {
	sent := Sent[T]{Reason: Buffered}
	for s.ring.Len > 0 && !sh.isHalted() {
		pos := s.next
		slot := s.ring.Slot(pos)
		if slot.Stamp == 0 && (pos != s.firstFar() || !s.store(sh).Fetch()) {
			return
		}
		if sh.config.MaxBytes > 0 {
			s.extra.bytes -= sh.handler.Size(slot.Value)
		}
		sent.Waited = sh.waits.add(time.Duration(ring.Stamp(sh.now) - slot.Stamp))
		sh.waits.learnUsual()
		sent.Pos, sent.Value = pos, slot.Value
		*slot = ring.Slot[T]{}
		s.ring.Len--
		s.next = pos + 1
		sh.buffered++
		sh.handler.Send(sent)
	}
}

func (s *stream[T]) sendFromBuffer(sh *shared[T]) {
	x, sent := s.extra, Sent[T]{Reason: Buffered}
	for more := s.stored() > 0; more; {
		var run []Entry[T]
		run, more = x.buffer.TakeRun(s.next)
		x.taken, x.takenEnd = run, s.next+uint64(len(run))
		for i := range run {
			entry := &run[i]
			if sh.isHalted() {
				return
			}
			if sh.config.MaxBytes > 0 {
				x.bytes -= sh.handler.Size(entry.Value)
			}
			sent.Waited = sh.waits.add(time.Duration(sh.now - entry.Arrived))
			var zero T
			sent.Pos, sent.Value, entry.Value = s.next, entry.Value, zero
			s.ring.Len--
			s.next++
			sh.buffered++
			sh.handler.Send(sent)
		}
	}
}
