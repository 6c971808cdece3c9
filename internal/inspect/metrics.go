package inspect

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/reseq/reseq/internal/format"
)

// Metrics describe the disorder of some streams. A message that came, however late, is not lost.
type Metrics struct {
	Messages   int    `json:"messages"`
	Lost       uint64 `json:"lost"`
	Duplicates int    `json:"duplicates"`
	Restarts   int    `json:"restarts"`
	// UnannouncedRestarts are those of Restarts that no epoch shows.
	UnannouncedRestarts int `json:"unannounced_restarts"`

	// These follow RFC 4737, which leaves out duplicates.
	Reordered      int     `json:"reordered"`
	ReorderedRatio float64 `json:"reordered_ratio"`
	MeanExtent     float64 `json:"mean_extent"`
	MaxExtent      int     `json:"max_extent"`
	MeanLateMs     float64 `json:"mean_late_ms"`
	MaxLateMs      float64 `json:"max_late_ms"`

	// Occupancy is the buffer occupancy density of RFC 5236: the share of
	// arrivals after which 0, 1, 2, … messages had to be held.
	Occupancy []float64 `json:"occupancy_density"`
}

// IsDisordered reports whether anything was not received once and in turn.
func (m *Metrics) IsDisordered() bool {
	return m.Lost > 0 || m.Duplicates > 0 || m.Reordered > 0 || m.UnannouncedRestarts > 0
}

// repeatsOften hints at several streams that were taken for one.
func (m *Metrics) repeatsOften() bool { return 3*m.Duplicates > m.Messages }

// tally has the counts and maxima of Metrics, and sums in place of the rest.
type tally struct {
	Metrics
	extents, lateMs float64
	occupancy       []int
}

func (t *tally) reset() { *t = tally{occupancy: t.occupancy[:0]} }

func (t *tally) add(other *tally) {
	t.Messages += other.Messages
	t.lose(other.Lost)
	t.Duplicates += other.Duplicates
	t.Restarts += other.Restarts
	t.UnannouncedRestarts += other.UnannouncedRestarts
	t.Reordered += other.Reordered
	t.extents += other.extents
	t.lateMs += other.lateMs
	t.MaxExtent, t.MaxLateMs = max(t.MaxExtent, other.MaxExtent), max(t.MaxLateMs, other.MaxLateMs)
	for held, arrivals := range other.occupancy {
		t.occupy(held, arrivals)
	}
}

func (t *tally) lose(positions uint64) { t.Lost += min(positions, math.MaxUint64-t.Lost) }

func (t *tally) occupy(held, arrivals int) {
	for len(t.occupancy) <= held {
		t.occupancy = append(t.occupancy, 0)
	}
	t.occupancy[held] += arrivals
}

func (t *tally) reorder(extent int, late time.Duration) {
	t.Reordered++
	t.extents += float64(extent)
	t.lateMs += format.InMillis(late)
	t.MaxExtent, t.MaxLateMs = max(t.MaxExtent, extent), max(t.MaxLateMs, format.InMillis(late))
}

func (t *tally) metrics() Metrics {
	m, firstCopies, reordered := t.Metrics, float64(max(t.Messages-t.Duplicates, 1)), float64(max(t.Reordered, 1))
	m.ReorderedRatio, m.MeanExtent, m.MeanLateMs = float64(t.Reordered)/firstCopies, t.extents/reordered, t.lateMs/reordered
	m.Occupancy = make([]float64, len(t.occupancy))
	for held, arrivals := range t.occupancy {
		m.Occupancy[held] = float64(arrivals) / firstCopies
	}
	return m
}

// meter measures one stream at a time, and keeps its memory for the next.
type meter struct {
	byPos    []uint32
	rank     []uint32 // of each first copy, among the positions that came
	isRepeat []bool
	came     []bool // by rank
	leaders  []leader
}

// leader is an arrival that was higher than all before it.
type leader struct{ index, place uint32 }

func (m *meter) measure(stream []arrival, t *tally) {
	distinct := m.rankPositions(stream)
	t.Messages += len(stream)
	t.Duplicates += len(stream) - distinct
	t.lose(stream[m.byPos[len(stream)-1]].pos - stream[m.byPos[0]].pos - uint64(distinct-1))

	m.came, m.leaders = zeroed(m.came, distinct+1), m.leaders[:0]
	place, next := 0, 0 // first copies that came, and that could be sent
	for i, a := range stream {
		if m.isRepeat[i] {
			continue
		}
		if last := len(m.leaders) - 1; last < 0 || a.pos > stream[m.leaders[last].index].pos {
			m.leaders = append(m.leaders, leader{uint32(i), uint32(place)})
		} else {
			overtaker := m.leaders[sort.Search(last, func(j int) bool { return stream[m.leaders[j].index].pos > a.pos })]
			t.reorder(place-int(overtaker.place), a.at.Sub(stream[overtaker.index].at))
		}
		place++
		for m.came[m.rank[i]] = true; m.came[next]; {
			next++
		}
		t.occupy(place-next, 1)
	}
}

// rankPositions fills byPos, rank and isRepeat, and returns the number of different positions.
func (m *meter) rankPositions(stream []arrival) (distinct int) {
	m.byPos, m.rank, m.isRepeat = zeroed(m.byPos, len(stream)), zeroed(m.rank, len(stream)), zeroed(m.isRepeat, len(stream))
	for i := range m.byPos {
		m.byPos[i] = uint32(i)
	}
	slices.SortStableFunc(m.byPos, func(a, b uint32) int { return byPosition(stream[a], stream[b]) })
	for n, i := range m.byPos {
		if m.isRepeat[i] = n > 0 && stream[i].pos == stream[m.byPos[n-1]].pos; !m.isRepeat[i] {
			m.rank[i] = uint32(distinct)
			distinct++
		}
	}
	return distinct
}

func zeroed[T any](list []T, n int) []T { return append(list[:0], make([]T, n)...) }
