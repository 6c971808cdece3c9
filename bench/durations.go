package bench

import (
	"time"

	hdrhistogram "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/reseq/reseq/engine"
)

// durations is an HDR histogram with an exact maximum.
type durations struct {
	histogram *hdrhistogram.Histogram
	longest   time.Duration
}

func newDurations() *durations {
	return &durations{histogram: hdrhistogram.New(1, int64(time.Hour), 3)}
}

func (d *durations) add(took time.Duration) {
	d.longest = max(d.longest, took)
	_ = d.histogram.RecordValue(int64(min(max(took, 0), time.Hour))) // in range, so it cannot fail
}

func (d *durations) percentile(percent float64) time.Duration {
	return min(time.Duration(d.histogram.ValueAtPercentile(percent)), d.longest)
}

func (d *durations) counts() map[time.Duration]int64 {
	counts := map[time.Duration]int64{}
	for _, bar := range d.histogram.Distribution() {
		if bar.Count > 0 {
			counts[time.Duration(bar.From)] = bar.Count
		}
	}
	return counts
}

// timePushes reads the clock once a push, and fills the histogram between stretches of pushes.
func (d *durations) timePushes(n int, feed func(from, to int)) {
	var stamps [257]engine.Time
	for from := 0; from < n; from += len(stamps) - 1 {
		pushes := min(len(stamps)-1, n-from)
		stamps[0] = engine.Now()
		for i := range pushes {
			feed(from+i, from+i+1)
			stamps[i+1] = engine.Now()
		}
		for i := range pushes {
			d.add(stamps[i+1].Sub(stamps[i]))
		}
	}
}

// ClockCost returns the median time that is measured for a push that does nothing.
func ClockCost() time.Duration {
	times := newDurations()
	times.timePushes(100_000, func(int, int) {})
	return times.percentile(50)
}
