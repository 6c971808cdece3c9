package snapshot

import (
	"math"

	"github.com/reseq/reseq/ringbuf"
)

// MaxEnds is the most pending heartbeats that a stream keeps. Beyond that it merges two.
const MaxEnds = 64

// End is what a heartbeat announced: the sender has used every position below End.
type End struct {
	End    uint64
	At     ringbuf.Time
	Serial uint64 // orders the heartbeats that different keys had at one instant
}

// Additions is what a stream has beyond version 1.
type Additions struct {
	SuspectWidth uint64 // the positions that the first suspect covers beyond its own
	Ends         []End
}

// appendix follows the streams in version 2.
type appendix struct {
	ranges  bool
	streams []indexed // those that have additions
}

type indexed struct {
	index int
	Additions
}

func (a *appendix) add(index int, added Additions) {
	if added.SuspectWidth > 0 || len(added.Ends) > 0 {
		a.streams = append(a.streams, indexed{index, added})
	}
}

func (a *appendix) isNeeded() bool { return a.ranges || len(a.streams) > 0 }

func (a *appendix) code(c *coder, streams int) {
	c.flag(&a.ranges)
	previous := -1
	list(c, &a.streams, func(s *indexed) {
		bounded(c, &s.index, math.MaxInt)
		c.require(previous < s.index && s.index < streams, "the appendix names a wrong stream")
		previous = s.index
		c.number(&s.SuspectWidth)
		list(c, &s.Ends, func(e *End) {
			c.number(&e.End)
			c.instant(&e.At)
			c.number(&e.Serial)
		})
	})
}

func (a *Additions) check(c *coder, next uint64, joining bool, suspects []uint64) {
	c.require(a.SuspectWidth == 0 || len(suspects) > 0 && a.SuspectWidth < math.MaxUint64-suspects[0], "a suspect's range is impossible")
	c.require(len(a.Ends) <= MaxEnds && (len(a.Ends) == 0 || !joining), "a stream has too many heartbeats, or has one while joining")
	previous := End{End: next, At: math.MinInt64}
	for _, end := range a.Ends {
		c.require(end.End > previous.End && end.At >= previous.At && end.Serial <= math.MaxInt64, "heartbeats are not in order")
		previous = end
	}
}
