package stamp

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// manyLines returns a log whose lines are a step apart, in a layout of the examples.
func manyLines(name string, step time.Duration) (*Log, []string) {
	e := examples[name]
	before, _, after := e.cut()
	lines := make([]string, 1<<14)
	for i := range lines {
		before := strings.Replace(before, "192.0.2.1", fmt.Sprint("192.0.2.", i%251), 1)
		lines[i] = before + e.format(instant.Add(time.Duration(i)*step)) + after
	}
	return FindLog(strings.Join(lines, ""), Options{}), lines
}

func TestALineTakesNoAllocation(t *testing.T) {
	for name := range examples {
		l, lines := manyLines(name, 7*time.Second)
		if allocations := testing.AllocsPerRun(1, func() {
			for _, line := range lines[:500] {
				_, _, _ = l.Time(line)
			}
		}); allocations != 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

func BenchmarkLine(b *testing.B) {
	for _, name := range []string{"RFC 3339", "Python, Hadoop", "PostgreSQL", "access log"} {
		for _, step := range []time.Duration{7 * time.Millisecond, 61 * time.Second, 25 * time.Hour} {
			b.Run(fmt.Sprintf("%s/%v apart", name, step), func(b *testing.B) {
				l, lines := manyLines(name, step)
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					if _, isRow, _ := l.Time(lines[i&(len(lines)-1)]); !isRow {
						b.Fatal("no time")
					}
				}
			})
		}
	}
}
