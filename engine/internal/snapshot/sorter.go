package snapshot

import (
	"errors"
	"io"
	"math"

	"github.com/reseq/reseq/ringbuf"
)

// maxInARow is how many suspects of one source a sorter counts.
const maxInARow = 3

// Sorter is the state of an eventtime.Sorter.
type Sorter[T any] struct {
	Totals                                 SorterTotals
	Highest, Followed, Watermark, LastSent ringbuf.Time

	Held       []Event[T]   // in the order in which they will leave
	Sources    []Source     // the idle ones, longest idle first; then the live ones, longest silent first
	Suspects   []Suspect[T] // in order of arrival
	First      *Suspect[T]  // the very first message, while it is not judged
	BelowFirst int
}

// SorterTotals has only what cannot be derived.
type SorterTotals struct {
	Sent, Timeout, Full, Flush uint64
	Late, Stray, Aborted       uint64
	WaitsLow, WaitsHigh        uint64 // the sum of the waits, in 128 bits
	LongestWait, Disorder      uint64
	Evicted                    uint64
	PeakHeld                   int
}

// Event is a message with its time on the sender's clock, and its arrival on the receiver's.
type Event[T any] struct {
	At, Arrived ringbuf.Time
	Value       T
}

// Suspect is a message that is set aside.
type Suspect[T any] struct {
	Event[T]
	Source string
}

// Source is what a sorter knows about one source.
type Source struct {
	Name              string
	Highest, LastSeen ringbuf.Time
	Serial            uint64
	Live              bool
	InARow            int
	LatestSuspect     ringbuf.Time // if InARow is not zero
}

var text = Codec[string]{
	Encode: func(s string) ([]byte, error) { return []byte(s), nil },
	Decode: func(data []byte) (string, error) { return string(data), nil },
}

// Write writes the whole file.
func (s *Sorter[T]) Write(w io.Writer, now ringbuf.Time, values Codec[T]) error {
	if values.Encode == nil {
		return errors.New("engine: Codec.Encode is nil")
	}
	c := coder{now: now}
	s.code(&c, values)
	if c.err != nil {
		return c.err
	}
	return writeFrame(w, latestVersion, c.data)
}

// Read checks all of the snapshot, so that applying it cannot fail half-way.
func (s *Sorter[T]) Read(r io.Reader, now ringbuf.Time, values Codec[T]) error {
	if values.Decode == nil {
		return errors.New("engine: Codec.Decode is nil")
	}
	data, _, err := readFrame(r)
	if err != nil {
		return err
	}
	c := coder{reading: true, data: data, now: now}
	s.code(&c, values)
	c.require(len(c.data) == 0, "it has bytes left over")
	s.checkHeld(&c)
	s.checkSources(&c)
	return c.err
}

// eventTime codes a time of the sender's clock, which carries over as it is.
func (c *coder) eventTime(t *ringbuf.Time) {
	bits := uint64(*t)
	c.number(&bits)
	*t = ringbuf.Time(bits)
}

func (s *Sorter[T]) code(c *coder, values Codec[T]) {
	event := func(e *Event[T]) {
		c.eventTime(&e.At)
		c.instant(&e.Arrived)
		encoded(c, &e.Value, values)
	}
	suspect := func(held *Suspect[T]) {
		event(&held.Event)
		encoded(c, &held.Source, text)
	}
	c.kind(ofSorter)
	t := &s.Totals
	for _, n := range []*uint64{&t.Sent, &t.Timeout, &t.Full, &t.Flush, &t.Late, &t.Stray, &t.Aborted, &t.WaitsLow, &t.WaitsHigh, &t.LongestWait, &t.Disorder, &t.Evicted} {
		c.number(n)
	}
	bounded(c, &t.PeakHeld, math.MaxInt)
	for _, at := range []*ringbuf.Time{&s.Highest, &s.Followed, &s.Watermark, &s.LastSent} {
		c.eventTime(at)
	}
	list(c, &s.Held, event)
	list(c, &s.Sources, func(src *Source) {
		encoded(c, &src.Name, text)
		c.eventTime(&src.Highest)
		c.instant(&src.LastSeen)
		c.number(&src.Serial)
		c.flag(&src.Live)
		bounded(c, &src.InARow, maxInARow)
		if src.InARow > 0 {
			c.eventTime(&src.LatestSuspect)
		}
	})
	list(c, &s.Suspects, suspect)
	hasFirst := s.First != nil
	c.flag(&hasFirst)
	if hasFirst {
		if c.reading {
			s.First = new(Suspect[T])
		}
		suspect(s.First)
		bounded(c, &s.BelowFirst, maxInARow-1)
	}
}

// A checksum shows damage, but not that the writer was a sorter. So these functions check the sorter's invariants.

func (s *Sorter[T]) checkHeld(c *coder) {
	c.require(s.Totals.LongestWait <= math.MaxInt64, "its totals are impossible")
	c.require(s.Watermark <= s.Followed && s.Followed <= s.Highest && s.LastSent <= s.Highest, "its watermark is impossible")
	previous := Event[T]{At: s.LastSent, Arrived: math.MinInt64}
	for _, e := range s.Held {
		c.require(e.At > s.Watermark, "a held message is behind the watermark")
		c.require(e.At > previous.At || e.At == previous.At && e.Arrived >= previous.Arrived, "held messages are not in order")
		previous = e
	}
	c.require(previous.At == s.Highest, "its highest time is neither held nor sent")
	c.require(s.First == nil || s.First.At > s.Highest || s.Highest == math.MinInt64, "its first message is not ahead")
}

func (s *Sorter[T]) checkSources(c *coder) {
	room, unconfirmed, lastSeen := map[string]int{}, 0, ringbuf.Time(math.MinInt64)
	for _, src := range s.Sources {
		c.require(room[src.Name] == 0, "a source appears twice")
		c.require(src.Highest <= s.Highest && src.Serial <= math.MaxInt64 && (!src.Live || src.LastSeen >= lastSeen), "a source's times are inconsistent")
		room[src.Name] = maxInARow
		if src.Live {
			lastSeen = src.LastSeen
		}
		if src.InARow == maxInARow {
			unconfirmed++
			c.require(src.Live && unconfirmed == 1, "the sources' counts of suspects are inconsistent")
		}
	}
	arrived := ringbuf.Time(math.MinInt64)
	for _, held := range s.Suspects {
		c.require(room[held.Source] > 0 && held.At > s.Highest && held.Arrived >= arrived, "a message that is set aside is not a valid suspect")
		room[held.Source]--
		arrived = held.Arrived
	}
}
