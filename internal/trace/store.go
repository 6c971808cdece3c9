package trace

import (
	"errors"
	"fmt"
	"strings"
)

const (
	// Rows are kept in chunks, because growing one slice would need twice their memory.
	chunkRows     = 1 << 14
	maxLabels     = 10_000_000
	maxLabelBytes = 1 << 30
)

// series is one field of all rows. A chunk of zeros takes no memory, so a
// trace pays only for the columns that it has.
type series[T comparable] struct{ chunks []*[chunkRows]T }

func (s *series[T]) set(row int, value T) {
	var zero T
	if value == zero && s.at(uint32(row)) == zero {
		return
	}
	chunk := row / chunkRows
	for len(s.chunks) <= chunk {
		s.chunks = append(s.chunks, nil)
	}
	if s.chunks[chunk] == nil {
		s.chunks[chunk] = new([chunkRows]T)
	}
	s.chunks[chunk][row%chunkRows] = value
}

func (s *series[T]) at(row uint32) (value T) {
	if chunk := int(row / chunkRows); chunk < len(s.chunks) && s.chunks[chunk] != nil {
		return s.chunks[chunk][row%chunkRows]
	}
	return value
}

// labels numbers the texts of a column in the order of their first appearance.
type labels struct {
	names   []string
	numbers map[string]uint32
	bytes   int
}

func (l *labels) number(name string) (uint32, error) {
	if number, known := l.numbers[name]; known {
		return number, nil
	}
	if l.bytes += len(name); l.bytes > maxLabelBytes {
		return 0, errors.New("brings the column's different values above 1 GiB")
	}
	if len(l.names) == maxLabels {
		return 0, fmt.Errorf("is one of more than %d million different values", maxLabels/1_000_000)
	}
	if l.numbers == nil {
		l.numbers = map[string]uint32{}
	}
	name = strings.Clone(name) // not to keep its whole row
	l.numbers[name], l.names = uint32(len(l.names)), append(l.names, name)
	return uint32(len(l.names) - 1), nil
}
