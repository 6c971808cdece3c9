package snapshot

import (
	"math"
	"slices"

	"github.com/reseq/reseq/engine/internal/history"
	"github.com/reseq/reseq/ringbuf"
)

const maxSuspects = 2

// Stream is one stream, whatever its buffer.
type Stream[T any] struct {
	Next    uint64
	Joining bool
	Horizon uint64
	Gaps    []history.Gap
	Held    []Message[T] // in order of arrival
	Aside   []Message[T]

	Suspects    []uint64
	Restarted   bool
	OldNext     uint64
	RestartedAt ringbuf.Time

	Additions
}

// Message is a message with its time of arrival.
type Message[T any] struct {
	Pos   uint64
	Value T
	At    ringbuf.Time
}

func (s *Stream[T]) code(c *coder, values Codec[T]) {
	message := func(m *Message[T]) {
		c.number(&m.Pos)
		c.instant(&m.At)
		encoded(c, &m.Value, values)
	}
	c.number(&s.Next)
	c.flag(&s.Joining)
	c.number(&s.Horizon)
	list(c, &s.Gaps, c.gap)
	list(c, &s.Held, message)
	list(c, &s.Aside, message)
	list(c, &s.Suspects, c.number)
	c.require(len(s.Suspects) <= maxSuspects, "a number is out of range")
	c.flag(&s.Restarted)
	if s.Restarted {
		c.number(&s.OldNext)
		c.instant(&s.RestartedAt)
	}
}

func (c *coder) gap(g *history.Gap) {
	c.number(&g.First)
	c.number(&g.End)
	c.instant(&g.Since)
}

// check tests the engine's invariants on a stream that was read. A checksum shows damage, but not that the writer
// was an engine.
func (s *Stream[T]) check(c *coder) {
	end := s.Horizon
	for _, g := range s.Gaps {
		c.require(end <= g.First && g.First < g.End, "skipped ranges overlap")
		end = g.End
	}
	c.require(end <= s.Next && len(s.Gaps) <= history.Remembered, "skipped ranges do not fit the stream")
	c.require(!s.Joining || s.Next == 0 && len(s.Suspects) == 0, "a stream is joining and has started")
	s.Additions.check(c, s.Next, s.Joining, s.Suspects)

	var positions []uint64
	arrived := ringbuf.Time(math.MinInt64)
	for _, m := range slices.Concat(s.Held, s.Aside) {
		c.require(m.At >= arrived && m.Pos != math.MaxUint64, "messages are not in order of arrival")
		positions, arrived = append(positions, m.Pos), m.At
	}
	slices.Sort(positions)
	c.require(len(slices.Compact(positions)) == len(s.Held)+len(s.Aside), "a position is held twice")
	front := s.Next
	for _, m := range s.Held {
		c.require(m.Pos > s.Next || s.Joining, "a held position is not ahead")
		front = max(front, m.Pos+1)
	}
	for _, m := range s.Aside {
		c.require(slices.Contains(s.Suspects, m.Pos) && (m.Pos < s.Next || m.Pos > front), "a message that is set aside is not a valid suspect")
	}
}
