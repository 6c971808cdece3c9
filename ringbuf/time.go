package ringbuf

import (
	"math"
	"time"
)

// Time is an instant in nanoseconds on any monotonic clock, real or virtual.
type Time int64

// Add returns t+d. It saturates instead of overflowing.
func (t Time) Add(d time.Duration) Time {
	sum := t + Time(d)
	switch {
	case d > 0 && sum < t:
		return math.MaxInt64
	case d < 0 && sum > t:
		return math.MinInt64
	}
	return sum
}

// Sub returns t-u. It saturates instead of overflowing.
func (t Time) Sub(u Time) time.Duration {
	d := time.Duration(t - u)
	switch {
	case t > u && d < 0:
		return math.MaxInt64
	case t < u && d > 0:
		return math.MinInt64
	}
	return d
}
