package inspect

import (
	"slices"
	"sort"
)

// meter measures one stream at a time, and keeps its memory for the next.
//
// It cuts the positions that came into pieces, each of which a message covers
// wholly or not at all. So its work depends on neither ranges nor gaps.
type meter struct {
	byPos    []uint32
	pieces   []uint64 // where each starts, in rising order
	onward   []uint32 // by piece: itself if it is still missing, or else a later one to look at
	waiting  []uint32 // by piece: the messages whose first new piece it is
	isRepeat []bool   // by arrival
	leaders  []leader
}

// leader is an arrival that reached higher than all before it.
type leader struct{ index, place uint32 }

func (m *meter) measure(s stream, t *tally) {
	messages := s.messages
	received := m.cutPieces(messages)
	t.Messages += len(messages)
	t.receive(received)
	if lowest, end := s.bounds(); end-lowest > received {
		t.lose(end - lowest - received)
	}

	m.onward, m.waiting = zeroed(m.onward, len(m.pieces)+1), zeroed(m.waiting, len(m.pieces))
	for piece := range m.onward {
		m.onward[piece] = uint32(piece)
	}
	m.isRepeat, m.leaders = zeroed(m.isRepeat, len(messages)), m.leaders[:0]
	place, held, next := 0, 0, 0 // first copies that came, those that must wait, and the piece they wait for
	for i, a := range messages {
		piece, isNew := m.take(a)
		if !isNew {
			m.isRepeat[i] = true
			t.Duplicates++
			continue
		}
		overtakes := func(j int) bool { return messages[m.leaders[j].index].last > m.pieces[piece] }
		last := len(m.leaders) - 1
		if last >= 0 && overtakes(last) {
			overtaker := m.leaders[sort.Search(last, overtakes)]
			t.reorder(place-int(overtaker.place), a.at.Sub(messages[overtaker.index].at))
		}
		if last < 0 || a.last > messages[m.leaders[last].index].last {
			m.leaders = append(m.leaders, leader{uint32(i), uint32(place)})
		}
		place++
		held++
		m.waiting[piece]++
		for missing := m.missingFrom(next); next < missing; next++ {
			held -= int(m.waiting[next])
		}
		t.occupy(held, 1)
	}
}

// cutPieces returns how many different positions came.
func (m *meter) cutPieces(messages []arrival) (positions uint64) {
	m.byPos, m.pieces = zeroed(m.byPos, len(messages)), slices.Grow(m.pieces[:0], len(messages))
	for i := range m.byPos {
		m.byPos[i] = uint32(i)
	}
	slices.SortFunc(m.byPos, func(a, b uint32) int { return byPosition(messages[a], messages[b]) })
	var reach uint64
	for n, i := range m.byPos {
		a := messages[i]
		m.pieces = append(m.pieces, a.pos)
		switch {
		case n == 0 || a.pos > reach:
			positions += a.last - a.pos + 1
		case a.last != reach: // one ends inside another
			m.pieces = append(m.pieces, min(a.last, reach)+1)
			positions += max(a.last, reach) - reach
		}
		reach = max(reach, a.last)
	}
	slices.Sort(m.pieces)
	m.pieces = slices.Compact(m.pieces)
	return positions
}

// take marks a message's pieces as come, and returns the first that was missing.
func (m *meter) take(a arrival) (first int, isNew bool) {
	start, _ := slices.BinarySearch(m.pieces, a.pos)
	first = m.missingFrom(start)
	for piece := first; piece < len(m.pieces) && m.pieces[piece] <= a.last; piece = m.missingFrom(piece) {
		m.onward[piece], isNew = uint32(piece+1), true
	}
	return first, isNew
}

// missingFrom shortens the way as it goes, so that long repeats cost little.
func (m *meter) missingFrom(piece int) int {
	for int(m.onward[piece]) != piece {
		m.onward[piece] = m.onward[m.onward[piece]]
		piece = int(m.onward[piece])
	}
	return piece
}

func zeroed[T any](list []T, n int) []T { return append(list[:0], make([]T, n)...) }
