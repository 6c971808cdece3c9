// Package outlier finds the times of a whole recording that lie far from those around them.
package outlier

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
)

// Time is a time far from those that its sender gave just before and just after it.
type Time struct {
	Index int // how many messages came before it
	Key   uint32
	Ahead time.Duration // negative if it is behind
}

// side is how many neighbours on each side a time is judged by. That many far
// times in a row are a jump of the clock, and not wild.
const side = 3

// FindTimes returns the outliers in order of arrival. Each time comes with its sender, a number below senders.
// A limit of zero is taken from the pace of the times.
func FindTimes(times iter.Seq2[uint32, engine.Time], senders int, limit time.Duration) (found []Time) {
	if limit == 0 {
		limit = usualLimit(times, senders)
	}
	windows := make([]window, max(senders, 1))
	judge := func(key uint32) {
		if wild, ok := windows[key].judge(limit); ok {
			wild.Key = key
			found = append(found, wild)
		}
	}
	index := 0
	for key, at := range times {
		index++
		windows[key].slide(stamp{at, index})
		judge(key)
	}
	for key := range uint32(len(windows)) {
		for range side {
			windows[key].slide(stamp{})
			judge(key)
		}
	}
	slices.SortFunc(found, func(a, b Time) int { return cmp.Compare(a.Index, b.Index) })
	return found
}

// usualLimit is a minute, or about 100 times what 90% of a sender's steps stay within, if that is more.
func usualLimit(times iter.Seq2[uint32, engine.Time], senders int) time.Duration {
	var stepsOfLength [64]int // in bits
	steps, last := 0, make([]stamp, max(senders, 1))
	for key, at := range times {
		if previous := last[key]; previous.number > 0 && previous.at != at {
			stepsOfLength[bits.Len64(uint64(at.Sub(previous.at).Abs()))]++
			steps++
		}
		last[key] = stamp{at, 1}
	}
	// In a short trace, the steps to a wild time and back must not set the scale.
	length, within := 0, min(steps*9/10, steps-2)
	for ; within > stepsOfLength[length]; length++ {
		within -= stepsOfLength[length]
	}
	return max(time.Minute, 1<<min(length+6, 62))
}

// stamp's number counts the messages from 1, and is 0 where there is none.
type stamp struct {
	at     engine.Time
	number int
}

// window has a sender's latest times. The middle one is judged.
type window [2*side + 1]stamp

func (w *window) slide(s stamp) {
	copy(w[:], w[1:])
	w[len(w)-1] = s
}

// judge calls a time wild only if it is far above the later times or far below the
// earlier ones. So the first time after a pause is not wild.
func (w *window) judge(limit time.Duration) (Time, bool) {
	judged, isSideFull := w[side], w[0].number > 0 || w[2*side].number > 0
	if judged.number == 0 || !isSideFull {
		return Time{}, false
	}
	lowBefore, highBefore := usual(w[:side])
	lowAfter, highAfter := usual(w[side+1:])
	if ahead := judged.at.Sub(max(highBefore, highAfter)); w[side+1].number > 0 && ahead > limit {
		return Time{Index: judged.number - 1, Ahead: ahead}, true
	}
	behind := min(lowBefore, lowAfter).Sub(judged.at)
	return Time{Index: judged.number - 1, Ahead: -behind}, w[side-1].number > 0 && behind > limit
}

// usual returns the range of the times on one side. If the side is full, both ends are its median;
// near a sender's first or last message, they are its lowest and highest time.
func usual(stamps []stamp) (low, high engine.Time) {
	if a, b, c := stamps[0], stamps[1], stamps[2]; a.number > 0 && c.number > 0 {
		median := max(min(a.at, b.at), min(max(a.at, b.at), c.at))
		return median, median
	}
	low, high = math.MaxInt64, math.MinInt64
	for _, s := range stamps {
		if s.number > 0 {
			low, high = min(low, s.at), max(high, s.at)
		}
	}
	return low, high
}
