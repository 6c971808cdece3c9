package replay

import (
	"io"
	"time"

	hdrhistogram "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/reseq/reseq/scenarios"
)

const longestWait = 1 << 62 // more than a century

// Waits is a histogram of how long the sent messages waited, in nanoseconds.
type Waits struct{ *hdrhistogram.Histogram }

// NewWaits starts empty.
func NewWaits() *Waits { return &Waits{Histogram(nil)} }

// Histogram keeps counts of durations as nanoseconds, to three significant digits.
func Histogram(counts map[time.Duration]int64) *hdrhistogram.Histogram {
	h := hdrhistogram.New(1, longestWait, 3)
	for d, count := range counts {
		_ = h.RecordValues(min(max(int64(d), 0), longestWait), count) // in range, so it cannot fail
	}
	return h
}

// Observe counts a send.
func (w *Waits) Observe(e scenarios.Event) error {
	if e.Kind == scenarios.Send {
		w.Add(e.Waited)
	}
	return nil
}

// Add counts one duration.
func (w *Waits) Add(d time.Duration) {
	_ = w.RecordValue(min(max(int64(d), 0), longestWait)) // in range, so it cannot fail
}

// Finish has nothing left to do.
func (w *Waits) Finish() error { return nil }

// WriteHgrm writes the waits in milliseconds.
func (w *Waits) WriteHgrm(out io.Writer) error { return WriteHgrm(out, w.Histogram, time.Millisecond) }

// WriteHgrm writes a histogram of nanoseconds in HdrHistogram's percentile format, in the given unit.
func WriteHgrm(out io.Writer, h *hdrhistogram.Histogram, unit time.Duration) error {
	const ticksPerHalfDistance = 5 // HdrHistogram's own default
	_, err := h.PercentilesPrint(out, ticksPerHalfDistance, float64(unit))
	return err
}
