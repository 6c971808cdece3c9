package engine

import (
	"cmp"
	"slices"

	"github.com/reseq/reseq/engine/internal/arrivals"
)

// sendLeading sends the first messages of a batch as far as they are in order and nothing
// is held, and returns the rest, for arriveAll.
func (s *stream[T]) sendLeading(sh *shared[T], batch []Message[T]) []Message[T] {
	switch {
	case s.stored() > 0 || !sh.hasFastPath || s.isJoining():
		return batch
	case sh.handler.SendRun != nil:
		return s.passAsRuns(sh, batch)
	}
	return batch[s.passAll(sh, batch[:min(uint64(len(batch)), strayPos-s.next)]):]
}

// arriveAll sends, holds or drops each message of a batch. It gives up on gaps only if mayGiveUp is set. If a
// handler's panic or a halt cuts it short, sh.restOfBatch returns what is left.
func (s *stream[T]) arriveAll(sh *shared[T], batch []Message[T], mayGiveUp bool) {
	if !sh.hasFastPath || s.isJoining() || sh.config.Strict && s.stored()+len(batch) > sh.config.Capacity {
		s.arriveOneByOne(sh, batch, mayGiveUp)
		return
	}
	// Storing all and sending once is what makes a batch fast. It replaces a
	// choice for each message, which no CPU can predict, with two loops.
	var refused []int
	if sh.onRing {
		refused = s.insertAllInRing(sh, batch, sh.batch)
	} else {
		refused = s.insertAllInBuffer(sh, batch, sh.batch)
	}
	sh.stored += uint64(len(batch) - len(refused))
	s.extra.arrivals.Seen, sh.latest.Pos = arrivals.Incomplete, 0
	if len(refused) > 0 {
		sh.batch = refused
		for _, i := range refused {
			s.refuse(sh, span{batch[i].Pos, batch[i].Pos}, &batch[i].Value)
		}
		sh.batch = refused[:0]
	}
	if sh.handler.SendRun != nil {
		s.sendRuns(sh)
	} else {
		s.sendHeld(sh)
	}
	if mayGiveUp && s.stored() > sh.config.Capacity {
		s.makeRoom(sh)
	}
}

// arriveOneByOne is for settings under which what happens to a message depends on those before it.
func (s *stream[T]) arriveOneByOne(sh *shared[T], batch []Message[T], mayGiveUp bool) {
	for i := range batch {
		sh.batch = append(sh.batch, i)
	}
	if !sh.config.detectsJumps() {
		slices.SortFunc(sh.batch, func(i, j int) int { return cmp.Or(cmp.Compare(batch[i].Pos, batch[j].Pos), i-j) })
	}
	for _, i := range sh.batch {
		if sh.isHalted() {
			return
		}
		if mayGiveUp && sh.now > sh.wake { // the timeout has adapted
			s.expire(sh, sh.now-1)
		}
		s.arrive(sh, batch[i].Pos, &batch[i].Value, true)
		if mayGiveUp {
			s.makeRoom(sh)
		}
	}
	sh.batch = sh.batch[:0]
}

// restOfBatch returns the last n messages of a batch that was cut short,
// in the order in which they would have been handled.
func (sh *shared[T]) restOfBatch(batch []Message[T], n int) (rest []Message[T]) {
	if len(sh.batch) == 0 {
		return batch[len(batch)-n:]
	}
	for _, i := range sh.batch[len(sh.batch)-n:] {
		rest = append(rest, batch[i])
	}
	return rest
}
