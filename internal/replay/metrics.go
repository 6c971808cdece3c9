package replay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/reseq/reseq/internal/format"
	"github.com/reseq/reseq/scenarios"
)

// More than three years: one wild timestamp must not fill the disk.
const maxMetricRows = 100_000_000

// Metrics writes a CSV row for each virtual second, from the first event's to the last's.
type Metrics struct {
	out     *bufio.Writer
	started bool
	first   int64
	held    int
	row     metricsRow
}

type metricsRow struct {
	second                 int64
	push, send, drop, skip uint64
	peakHeld               int
	totalWait              float64
	longestWait            time.Duration
}

// NewMetrics begins with the header.
func NewMetrics(w io.Writer) *Metrics {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "second,push,send,drop,skip,peak_held,mean_wait_ms,max_wait_ms")
	return &Metrics{out: out}
}

// Observe counts one event.
func (m *Metrics) Observe(e scenarios.Event) error {
	if err := m.advance(time.Unix(0, int64(e.At)).Unix()); err != nil {
		return err
	}
	switch e.Kind {
	case scenarios.Push:
		m.row.push++
		m.held++
		m.row.peakHeld = max(m.row.peakHeld, m.held)
	case scenarios.Send:
		m.row.send++
		m.held--
		m.row.totalWait += float64(e.Waited)
		m.row.longestWait = max(m.row.longestWait, e.Waited)
	case scenarios.Drop:
		m.row.drop++
		m.held--
	case scenarios.Skip:
		m.row.skip += e.Count
	}
	return nil
}

// Finish writes the last row.
func (m *Metrics) Finish() error {
	if m.started {
		if err := m.advanceOne(); err != nil {
			return err
		}
	}
	return m.out.Flush()
}

func (m *Metrics) advance(second int64) error {
	if !m.started {
		m.started, m.first, m.row.second = true, second, second
	}
	if second-m.first >= maxMetricRows {
		return errors.New("--metrics-csv would have more than 100 million rows; check the times and their unit")
	}
	for m.row.second < second {
		if err := m.advanceOne(); err != nil {
			return err
		}
	}
	return nil
}

func (m *Metrics) advanceOne() error {
	r := m.row
	m.row = metricsRow{second: r.second + 1, peakHeld: m.held}
	mean := time.Duration(math.Round(r.totalWait / float64(max(r.send, 1))))
	_, err := fmt.Fprintf(m.out, "%d,%d,%d,%d,%d,%d,%s,%s\n",
		r.second, r.push, r.send, r.drop, r.skip, r.peakHeld, format.Millis(mean), format.Millis(r.longestWait))
	return err
}
