package scenarios

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
)

// The most arrivals beside a silence that are used to estimate the counter's rate,
// and the fewest with which that estimate is trusted.
const mostPaced, leastPaced = 128, 8

// silence is a time without arrivals that was long enough for a counter to go half way round.
// It is a fade if the sender went on meanwhile, and a pause if it did not.
type silence struct {
	row      int // of the arrival that ends it
	lasted   time.Duration
	from, to uint64 // counters
	step     uint64 // between them, if it is a fade
}

// fadeFinder tells fades from pauses. An Unwrapper cannot, as it has no times.
type fadeFinder struct {
	bits            int
	plain, possible []silence
	// In these the counter goes on where it stood, as after a pause, but the time fits whole rounds.
	wholeRounds []silence
	hasPauses   bool
}

// readings are the latest arrivals of one stream.
type readings struct {
	list   []reading
	judged int // those before this index
	since  int // the index of the first after a silence that is not understood
}

type reading struct {
	row int
	at  engine.Time
	pos int64 // the nearest to the reading before
}

func findFades(streams iter.Seq2[Message, *stream], bits int) *fadeFinder {
	f := &fadeFinder{bits: bits}
	var all []readings
	row, now := 0, engine.Time(math.MinInt64)
	for m, s := range streams {
		now = max(now, m.Arrival)
		f.add(grownTo(&all, s.number), reading{row, now, int64(m.Pos)})
		row++
	}
	for i := range all {
		f.judgeUpTo(&all[i], len(all[i].list))
	}
	if !f.hasPauses {
		f.possible = append(f.possible, f.wholeRounds...)
	}
	for _, list := range [][]silence{f.plain, f.possible} {
		slices.SortFunc(list, func(a, b silence) int { return a.row - b.row })
	}
	return f
}

func (f *fadeFinder) add(r *readings, next reading) {
	if n := len(r.list); n > 0 {
		before, shift := r.list[n-1].pos, 64-f.bits
		next.pos = before + (next.pos-before)<<shift>>shift
	}
	r.list = append(r.list, next)
	if len(r.list) == 3*mostPaced {
		f.judgeUpTo(r, 2*mostPaced)
		r.list, r.judged, r.since = slices.Delete(r.list, 0, mostPaced), mostPaced, max(r.since-mostPaced, 0)
	}
}

func (f *fadeFinder) judgeUpTo(r *readings, end int) {
	for i := max(r.judged, 1); i < end; i++ {
		paced := r.list[max(r.since, i-mostPaced):i]
		if after := r.list[i:min(i+mostPaced, len(r.list))]; len(paced) < leastPaced && len(after) > len(paced) {
			paced = after
		}
		// The rate is only a rough estimate here, so a little less than half a round is enough.
		if roughRate(paced)*float64(r.list[i].at.Sub(r.list[i-1].at)) > 0.4*float64(f.round()) {
			f.judge(r, i, paceOf(paced))
		}
	}
}

func (f *fadeFinder) round() int64 { return 1 << f.bits }

// judge looks at the silence before reading i.
func (f *fadeFinder) judge(r *readings, i int, p pace) {
	before, after, round := r.list[i-1], r.list[i], float64(f.round())
	s := silence{row: after.row, lasted: after.at.Sub(before.at), from: uint64(before.pos & (f.round() - 1)), to: uint64(after.pos & (f.round() - 1))}
	nearest, expected := float64(after.pos-before.pos), p.rate*float64(s.lasted)
	rounds, tolerance := math.Round((expected-nearest)/round), p.tolerance(expected)
	if rounds < 1 {
		return
	}
	var (
		agrees    = math.Abs(nearest+rounds*round-expected) <= tolerance
		isSteady  = p.readings >= leastPaced && tolerance <= round/8
		goesBack  = nearest < -1-p.deviation
		carriesOn = !goesBack && nearest <= p.step+1+2*p.deviation
		// A sender that has paused may send its latest again, or restart at 0 or 1.
		mayRepeat = -nearest <= round/4 || s.to <= 1
		// After a straggler, the next arrival would leap back to where the counter stood.
		isFollowed = i+1 < len(r.list) && float64(r.list[i+1].pos-after.pos) <= p.rate*float64(r.list[i+1].at.Sub(after.at))+p.step+2*p.deviation+1
	)
	switch {
	case goesBack && agrees && isSteady && isFollowed && !mayRepeat:
		s.step = uint64(nearest + rounds*round)
		f.plain = append(f.plain, s)
		for j := i; j < len(r.list); j++ {
			r.list[j].pos += int64(rounds) * f.round()
		}
		return
	case goesBack || agrees && !carriesOn:
		f.possible = append(f.possible, s)
	case agrees && isSteady:
		f.wholeRounds = append(f.wholeRounds, s)
	default:
		f.hasPauses = true
	}
	r.since = i
}

func (f *fadeFinder) notes() (notes []string) {
	if len(f.plain) > 0 {
		notes = append(notes, fmt.Sprintf("%s; at the stream's steady rate that is a fade, so it is taken as %d ahead, which an engine.Unwrapper alone would not see%s",
			f.plain[0], f.plain[0].step, andMore(f.plain)))
	}
	if len(f.possible) > 0 {
		notes = append(notes, fmt.Sprintf("warning: %s; it may have gone round meanwhile, and then more is lost than the figures show%s", f.possible[0], andMore(f.possible)))
	}
	return notes
}

func (s silence) String() string {
	return fmt.Sprintf("at row %d the counter goes from %d to %d after a silence of %v", s.row+1, s.from, s.to, s.lasted.Round(time.Millisecond))
}

func andMore(list []silence) string {
	if len(list) == 1 {
		return ""
	}
	return fmt.Sprintf(" (the first of %d such silences)", len(list))
}
