package trace

import (
	"fmt"
	"strings"

	"github.com/reseq/reseq/trace/internal/text"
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
	latest  uint32 // which the next row often has too
}

func (l *labels) number(name string) (uint32, error) {
	if len(l.names) > 0 && l.names[l.latest] == name {
		return l.latest, nil
	}
	return l.lookUp(name)
}

func (l *labels) lookUp(name string) (uint32, error) {
	if number, known := l.numbers[name]; known {
		l.latest = number
		return number, nil
	}
	l.bytes += len(name)
	if l.bytes > maxLabelBytes {
		return 0, fmt.Errorf("%s brings its column's different values above 1 GiB", text.Quote(name))
	}
	if len(l.names) == maxLabels {
		return 0, fmt.Errorf("%s is one of more than %d million different values", text.Quote(name), maxLabels/1_000_000)
	}
	if l.numbers == nil {
		l.numbers = map[string]uint32{}
	}
	name = strings.Clone(name) // not to keep its whole row
	l.numbers[name], l.names = uint32(len(l.names)), append(l.names, name)
	return uint32(len(l.names) - 1), nil
}
