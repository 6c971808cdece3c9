package engine

import "time"

// With [Handler].Count, a message covers a range of positions, and is stored at the first. Ranges may overlap.

// passRange is sendNext for a message that reaches beyond next.
func (s *stream[T]) passRange(sh *shared[T], last uint64, value *T) {
	sent := Sent[T]{Pos: s.next, Value: *value, Reason: Passthru}
	sh.passed++
	if s.stored() == 0 {
		s.next = last + 1
		sh.handler.Send(sent)
		return
	}
	s.extra.sentEnd = last + 1
	sh.handler.Send(sent)
	s.sendRanges(sh)
}

// sendRanges is sendHeld for ranges. Nothing may be stored below next,
// so next visits each message that was overlapped on its way to the end of what was sent.
func (s *stream[T]) sendRanges(sh *shared[T]) {
	x := s.extra
	for s.stored() > 0 {
		if sh.isHalted() {
			return
		}
		if entry, ok := s.take(sh, s.next); ok {
			s.next++
			s.sendWhatIsNew(sh, s.next-1, &entry)
		} else if s.next < x.sentEnd {
			s.next = s.lowest(sh, s.next, x.sentEnd)
		} else {
			break
		}
	}
	s.next, x.sentEnd = max(s.next, x.sentEnd), 0
}

// sendWhatIsNew sends the range that was held at pos, unless all of it has been sent.
func (s *stream[T]) sendWhatIsNew(sh *shared[T], pos uint64, entry *Entry[T]) {
	x := s.extra
	x.bytes -= sh.sizeOf(&entry.Value)
	first, last := max(pos, x.sentEnd), sh.lastOf(pos, &entry.Value)
	if last < first {
		sh.dropHeld(pos, entry.Value, Duplicate)
		return
	}
	x.sentEnd = last + 1
	sh.buffered++
	sh.handler.Send(Sent[T]{Pos: first, Value: entry.Value, Waited: sh.waits.add(time.Duration(sh.now - entry.Arrived)), Reason: Buffered})
}

// keepLonger keeps the longer of a range and the one that is held at its position, and drops the other. The one
// that stays gets the earlier time of arrival.
func (s *stream[T]) keepLonger(sh *shared[T], at span, value *T) (dropped Reason) {
	x, size := s.ensureExtra(sh), sh.sizeOf(value)
	held := s.remove(sh, at.first)
	growth := size - sh.sizeOf(&held.Value)
	switch {
	case at.last <= sh.lastOf(at.first, &held.Value):
		dropped = Duplicate
	case sh.config.Strict && growth > 0 && x.bytes+growth > sh.config.MaxBytes:
		dropped = Full
	}
	if dropped != 0 {
		s.insert(sh, at.first, &held.Value, held.Arrived)
		return sh.drop(at.first, value, dropped)
	}
	s.insert(sh, at.first, value, held.Arrived)
	x.highest, x.bytes, sh.bytesStored = max(x.highest, at.last), x.bytes+growth, sh.bytesStored+uint64(max(growth, 0))
	sh.drop(at.first, &held.Value, Duplicate)
	return 0
}

// keepLongerSuspect is keepLonger for a position that has been counted as a suspect.
func (s *stream[T]) keepLongerSuspect(sh *shared[T], at span, value *T) (dropped Reason) {
	for i := range s.extra.aside {
		if held := &s.extra.aside[i]; held.Pos == at.first && at.last > sh.lastOf(held.Pos, &held.Value) {
			shorter := held.Value
			held.Value = *value
			sh.drop(at.first, &shorter, Duplicate)
			return 0
		}
	}
	return sh.drop(at.first, value, Duplicate)
}
