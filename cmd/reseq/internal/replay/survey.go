package replay

import (
	"math"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/spans"
	"github.com/reseq/reseq/scenarios"
)

// Survey is how far a source's messages jump, by what is known of them in hindsight.
// Its lists of distances are in rising order.
type Survey struct {
	// Restarts counts the new numberings, and Back has the jump of each that goes back with no new epoch.
	Restarts int
	Back     []uint64
	// Outliers counts those that came, and Ahead has the jump of each that lies ahead. By time, that is in nanoseconds.
	Outliers int
	Ahead    []uint64
	// Lag is the furthest that any other message was behind the highest position of its numbering.
	Lag uint64
	// Straggling is the longest that a message came after its epoch had ended.
	Straggling time.Duration
}

// Surveyed reads all of a source.
func Surveyed(source *scenarios.Source) (s Survey) {
	type key struct {
		isSeen           bool
		numbering, epoch uint32
		front            uint64 // the position after the highest
		highest, began   engine.Time
	}
	keys := make([]key, max(len(source.Keys), 1))
	for m := range source.Messages {
		k, end := &keys[m.Key], spans.Sum(m.Pos, m.Count)
		switch {
		case m.IsOutlier && source.Order == scenarios.ByTime:
			s.noteOutlier(k.isSeen, uint64(max(m.Origin.Sub(k.highest), time.Duration(0))))
		case m.IsOutlier:
			s.noteOutlier(k.isSeen, m.Pos-min(m.Pos, k.front))
		case !k.isSeen || source.Order == scenarios.ByPosition && m.Numbering > k.numbering:
			if k.isSeen {
				s.Restarts++
			}
			if k.isSeen && m.Epoch == k.epoch && end < k.front {
				s.Back = append(s.Back, k.front-end)
			}
			*k = key{true, m.Numbering, m.Epoch, end, m.Origin, m.Arrival}
		case m.Numbering == k.numbering || source.Order == scenarios.ByTime:
			s.Lag = max(s.Lag, k.front-min(m.Pos, k.front))
			k.front, k.highest = max(k.front, end), max(k.highest, m.Origin)
		case m.Epoch != k.epoch && !m.IsHeartbeat:
			s.Straggling = max(s.Straggling, m.Arrival.Sub(k.began))
		}
	}
	slices.Sort(s.Back)
	slices.Sort(s.Ahead)
	return s
}

// noteOutlier takes one that comes first of its key as very far ahead, as there is nothing yet to measure it by.
func (s *Survey) noteOutlier(isMeasured bool, ahead uint64) {
	s.Outliers++
	if !isMeasured {
		ahead = math.MaxInt64
	}
	if ahead > 0 {
		s.Ahead = append(s.Ahead, ahead)
	}
}
