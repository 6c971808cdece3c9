package engine

import (
	"time"

	"github.com/reseq/reseq/engine/internal/history"
	"github.com/reseq/reseq/internal/ring"
)

// stream is one sequence of positions, and the rules for it. The rules are in this
// file, and in stream_deadline.go, stream_batch.go, stream_ranges.go, stream_expect.go and stream_jumps.go.
//
// Engine, Keyed and their concurrent forms are its drivers: they call its methods, and touch none of its fields.
// Each method takes what the streams of one engine share.
type stream[T any] struct {
	next    uint64          // between calls, all that is held is above it; but while joining it is 0, and 0 may be held
	ring    ring.Ring[T]    // on another buffer it has no slots, and only counts
	extra   *extra[T]       // allocated when it is first needed
	summary history.Summary // the history, while there is no extra
}

// span is the positions that a message covers: one, unless there is a [Handler].Count.
type span struct{ first, last uint64 }

// expects returns next, or false while the stream is joining.
func (s *stream[T]) expects() (pos uint64, ok bool) {
	if x := s.extra; x != nil {
		return max(s.next, x.sentEnd), !x.joining
	}
	return s.next, true
}

func (s *stream[T]) isJoining() bool { return s.extra != nil && s.extra.joining }

// The two usual cases of arrive are small enough to be inlined, so a driver tries them first if shared.hasFastPath
// is set. One is hold, for a position that isAhead, is below lowestInOverflow, and fitsSlot. The other is pass,
// for a position that isNext, unless it is strayPos, or 0, where the stream may be joining.

func (s *stream[T]) isAhead(pos uint64) bool { return pos > s.next }
func (s *stream[T]) isNext(pos uint64) bool  { return pos == s.next }

func (s *stream[T]) fitsSlot(pos uint64) bool {
	return pos-s.next <= uint64(s.ring.Mask) && s.ring.Slot(pos).Stamp == 0
}

// hold returns the slot for the caller to fill and count.
func (s *stream[T]) hold(pos uint64) *ring.Slot[T] {
	slot := s.ring.Slot(pos)
	s.ring.Len++
	return slot
}

// arrive sends, holds or drops one message, and gives up on no gap.
// Under Strict, it holds the message only if there is room.
func (s *stream[T]) arrive(sh *shared[T], pos uint64, value *T, hasRoom bool) (dropped Reason) {
	last := sh.lastOf(pos, value)
	if sh.config.detectsJumps() && last != strayPos {
		isNear := pos >= s.next && pos-s.next <= sh.config.MaxJump // the usual case, which needs no call
		if !isNear && s.isSuspect(sh, span{pos, last}) {
			return s.setAside(sh, span{pos, last}, value)
		}
		s.clearSuspects(sh)
	}
	switch {
	case last < s.next || last == strayPos:
		return s.refuse(sh, span{pos, last}, value)
	case pos <= s.next && !s.isJoining():
		if sh.learner != nil {
			s.learnFromTaken(sh, s.next)
		}
		s.sendNext(sh, last, value)
	case !s.insert(sh, pos, value, sh.now):
		if last > pos {
			return s.keepLonger(sh, span{pos, last}, value)
		}
		return sh.drop(pos, value, Duplicate)
	case sh.config.Strict && (!hasRoom || !s.fits(sh, value)): // only the insert could tell it from a duplicate
		s.remove(sh, pos)
		return sh.drop(pos, value, Full)
	default:
		if sh.learner != nil {
			s.learnFromTaken(sh, pos)
		}
		s.noteHeld(sh, pos, value, sh.now)
	}
	return 0
}

// refuse drops a message that can be neither sent nor held.
func (s *stream[T]) refuse(sh *shared[T], at span, value *T) Reason {
	reason := Duplicate
	if at.last == strayPos {
		reason = Stray
	} else if s.isLate(sh, at.last) {
		reason = Late
		s.learnFromLate(sh, at.last)
	}
	return sh.drop(at.first, value, reason)
}

// isOverfull reports whether the stream is over a limit, not counting the given numbers of messages and bytes.
func (s *stream[T]) isOverfull(sh *shared[T], messages, bytes int) bool {
	return s.stored()-messages > sh.config.Capacity || s.extra != nil && s.extra.bytes-bytes > sh.config.MaxBytes
}

// fits reports whether the stream stays within its limits with a message that has just been inserted.
func (s *stream[T]) fits(sh *shared[T], value *T) bool {
	return s.stored() <= sh.config.Capacity && (sh.config.MaxBytes == 0 || s.ensureExtra(sh).bytes+sh.sizeOf(value) <= sh.config.MaxBytes)
}

// makeRoom gives up on gaps until the stream is within its limits. It does nothing under Strict, where only a
// restore with lower limits can exceed them.
func (s *stream[T]) makeRoom(sh *shared[T]) {
	for s.isOverfull(sh, 0, 0) && s.stored() > 0 && !sh.config.Strict {
		s.giveUpGap(sh, Full, strayPos)
	}
}

// giveUpGap skips to the lowest held position, or to end if that is lower, and
// sends the run there. A stream that is joining starts there instead.
func (s *stream[T]) giveUpGap(sh *shared[T], reason Reason, end uint64) {
	if s.stored() > 0 {
		end = s.lowest(sh, s.next, end)
	}
	if s.isJoining() {
		s.startAt(sh, end, false)
	} else {
		skipped := Skipped{First: s.next, Count: end - s.next, Reason: reason}
		s.remember(sh, end)
		s.next = end
		sh.skip(skipped)
	}
	if s.stored() > 0 {
		s.sendHeld(sh)
	}
}

// flush gives up on every gap, and then on the suspects.
func (s *stream[T]) flush(sh *shared[T]) {
	s.giveUpAllGaps(sh)
	s.clearSuspects(sh)
}

func (s *stream[T]) giveUpAllGaps(sh *shared[T]) {
	for s.stored() > 0 && !sh.isHalted() {
		s.giveUpGap(sh, Flush, strayPos)
	}
	if ends := s.pendingEnds(); len(ends) > 0 && !sh.isHalted() {
		s.giveUpGap(sh, Flush, ends[len(ends)-1].End)
	}
}

// skipTo gives up on all that is missing below pos.
func (s *stream[T]) skipTo(sh *shared[T], pos uint64) {
	s.clearSuspects(sh)
	for (s.next < pos || s.isJoining()) && !sh.isHalted() {
		s.giveUpGap(sh, Manual, pos)
	}
}

func (s *stream[T]) reset(sh *shared[T], first uint64) {
	s.flush(sh)
	s.restart(sh, first, false)
}

// restart starts the numbering again, and must follow a flush. It reports first, which is only a guess if the
// stream joins.
func (s *stream[T]) restart(sh *shared[T], first uint64, join bool) {
	if sh.isHalted() { // the flush may have been cut short
		return
	}
	x := s.ensureExtra(sh)
	if !x.joining {
		x.restarted, x.oldNext, x.restartedAt = true, s.next, sh.now
	}
	x.highest, x.ends = 0, x.ends[:0]
	s.resetStore()
	s.startAt(sh, first, join)
	sh.restart(first)
}

// startAt forgets what was sent and skipped.
func (s *stream[T]) startAt(sh *shared[T], first uint64, join bool) {
	if join {
		first = 0
	}
	s.next, s.summary = first, history.Summary{Horizon: first}
	if join || s.extra != nil {
		s.ensureExtra(sh).joining = join
		s.resetHistory()
	}
}

// dropAll drops what is held in rising order, and then the suspects. The stream is of no use afterwards.
func (s *stream[T]) dropAll(sh *shared[T], reason Reason) {
	for pos := s.next; s.stored() > 0; {
		pos = s.lowest(sh, pos, strayPos)
		sh.dropHeld(pos, s.remove(sh, pos).Value, reason)
	}
	for s.held() > 0 {
		s.dropOldestSuspect(sh, reason)
	}
}

// isWithin reports whether a span of time, if there is one, still lasts.
func isWithin(span time.Duration, since, now Time) bool { return span > 0 && now.Sub(since) <= span }
