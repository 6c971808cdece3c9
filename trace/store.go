package trace

import (
	"errors"
	"fmt"
	"strings"
)

const (
	maxLabels     = 10_000_000
	maxLabelBytes = 1 << 30
)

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
	l.bytes += len(name)
	if l.bytes > maxLabelBytes {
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
