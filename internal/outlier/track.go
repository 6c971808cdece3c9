package outlier

import (
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
)

const (
	// longestRun is how many outliers may come in a row. More are a clock that was set, and set back.
	longestRun = 32
	voters     = 2 * longestRun

	// few times are too few to show where a sender's clock stands.
	few          = 3
	longestPause = 183 * 24 * time.Hour
)

type stamp struct {
	at    engine.Time
	index int
}

// verdicts is what the tracks of a recording share.
type verdicts struct {
	limit     time.Duration
	isAlone   bool // there is one sender
	outliers  []Time
	undecided map[int]time.Duration // how far ahead each time is that only other senders can judge, by its index
}

// track judges the times of one sender, in their order.
type track struct {
	*verdicts
	key     uint32
	waiting []stamp     // a far time and its voters, until there are enough of them
	good    int         // how many times were no outliers
	last    engine.Time // of those
}

func (t *track) add(s stamp) {
	if len(t.waiting) == 0 && t.acceptIfNear(s) {
		return
	}
	t.waiting = append(t.waiting, s)
	if len(t.waiting) > voters {
		t.judgeFirst()
	}
}

func (t *track) acceptIfNear(s stamp) bool {
	isNear := t.good > 0 && s.at.Sub(t.last).Abs() <= t.limit
	if isNear {
		t.accept(s)
	}
	return isNear
}

func (t *track) accept(s stamp) {
	t.good++
	t.last = s.at
}

// judgeFirst settles the first time that waits, and those after it that are not far.
func (t *track) judgeFirst() {
	s, later := t.waiting[0], t.waiting[1:]
	switch {
	case t.good == 0:
		t.judgeStart(s, later)
	case s.at > t.last:
		t.judgeRise(s, later)
	default:
		t.judgeFall(s, later)
	}
	for len(later) > 0 && t.acceptIfNear(later[0]) {
		later = later[1:]
	}
	t.waiting = later
	if len(later) == 0 {
		t.waiting = nil // not to keep the room for each of many senders
	}
}

// judgeStart has no good time to go by, so it wants three of four votes.
func (t *track) judgeStart(s stamp, later []stamp) {
	var below, above []engine.Time
	for _, voter := range later {
		if t.isFar(voter.at, s.at) {
			below = append(below, voter.at)
		} else if t.isFar(s.at, voter.at) {
			above = append(above, voter.at)
		}
	}
	quorum := max(few, (len(later)+1)*3/4)
	switch {
	case len(below) >= quorum:
		t.reject(s, middleOfFirst(below), middleOfFirst(below))
	case len(above) >= quorum:
		t.judgePause(s, middleOfFirst(above))
	default:
		t.accept(s)
	}
}

// judgeRise leaves out the voters that are far below the last good time too, as they have not returned to it.
func (t *track) judgeRise(s stamp, later []stamp) {
	var returned []engine.Time
	stayed := 0
	for _, voter := range later {
		if !t.isFar(voter.at, s.at) {
			stayed++
		} else if !t.isFar(voter.at, t.last) {
			returned = append(returned, voter.at)
		}
		if 2*stayed > len(later) {
			break
		}
	}
	switch {
	case len(returned) > stayed:
		t.reject(s, max(t.last, middleOfFirst(returned)), t.last)
	case len(later) < t.longestRunAtEnd():
		t.judgePause(s, t.last)
	default:
		t.accept(s)
	}
}

func (t *track) judgeFall(s stamp, later []stamp) {
	returned := 0
	for _, voter := range later {
		if t.isFar(s.at, voter.at) && !t.isFar(voter.at, t.last) {
			returned++
		}
	}
	if stayed := len(later) - returned; returned > stayed || len(later) < t.longestRunAtEnd() {
		t.reject(s, t.last, t.last)
	} else {
		t.accept(s)
	}
}

// judgePause is for a time at either end that is in order with the others, but far from the nearest of them.
func (t *track) judgePause(s stamp, nearest engine.Time) {
	switch pause := s.at.Sub(nearest).Abs(); {
	case !t.isAlone:
		t.undecided[s.index] = s.at.Sub(nearest)
	case pause > longestPause && pause/16 > t.limit:
		t.reject(s, nearest, nearest)
	default:
		t.accept(s)
	}
}

func (t *track) longestRunAtEnd() int { return min((t.good+1)/4, longestRun/2) }

// isFar reports whether high is far above low.
func (t *track) isFar(low, high engine.Time) bool { return high.Sub(low) > t.limit }

// reject measures an outlier from the nearest of the good times.
func (t *track) reject(s stamp, nearest, usual engine.Time) {
	t.outliers = append(t.outliers, Time{Index: s.index, Key: t.key, Ahead: s.at.Sub(nearest), usual: usual})
}

// middleOfFirst returns the median of the first few times, since one of them may be an outlier too.
func middleOfFirst(times []engine.Time) engine.Time {
	first := times[:min(few, len(times))]
	slices.Sort(first)
	return first[(len(first)-1)/2]
}
