package report

import (
	"cmp"
	"iter"
	"runtime"
	"time"

	"github.com/reseq/reseq/cmd/reseq/internal/compare"
	"github.com/reseq/reseq/cmd/reseq/internal/inspect"
	"github.com/reseq/reseq/cmd/reseq/internal/replay"
	"github.com/reseq/reseq/cmd/reseq/internal/tune"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/bytime"
	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/scenarios"
)

const maxIntervals = 150

// stream is what was found out about one source.
type stream struct {
	source     scenarios.Source // all of it, under the chosen settings
	inspection *inspect.Report
	times      *inspect.TimeReport // in its place, by event time
	tuning     *tune.Tuning
	// chosen is the recommendation, or else what drops least within the objective's limits.
	chosen   *tune.Point
	result   replay.Result
	waits    *replay.Waits
	timeline timeline
	grid     *grid // only by position
	speed    *compare.Result
}

type timeline struct {
	Width     time.Duration
	Intervals []replay.Interval
}

// study tunes on a limited number of messages, but inspects and replays them all.
func study(source *scenarios.Source, tuned int64, o Options) (s *stream, err error) {
	s = &stream{source: *source, waits: replay.NewWaits()}
	o.Step("inspecting " + source.Name)
	if bytime.Is(source) {
		s.times, err = inspect.RunByTime(source)
	} else {
		s.inspection, err = inspect.Run(source)
	}
	if err != nil {
		return nil, err
	}
	runtime.GC() // or the tuning would add to the memory of the inspection, which held every message
	if s.tuning, err = tune.Run(head(*source, tuned), o.Objective, func() { o.Step("tuning " + source.Name) }); err != nil {
		return nil, err
	}
	s.chosen = s.tuning.Recommended
	if s.chosen == nil {
		s.chosen = s.tuning.Nearest[len(s.tuning.Nearest)-1].Point
	}
	s.source.Config, s.source.Changes, s.source.SnapshotEvery = s.chosen.Source.Config, nil, 0
	*extra.TimingOf(&s.source) = *extra.TimingOf(s.chosen.Source)
	o.Step("replaying " + source.Name)
	pace := paceOf(source)
	if err := s.replay(pace); err != nil || s.times != nil {
		return s, err
	}
	s.grid, err = newGrid(s.inspection, min(s.chosen.Capacity, s.result.PeakHeld), pace.period, o.simulated()/4, func() { o.Step("simulating the grid") })
	return s, err
}

// isCut reports whether only a part was tuned on.
func (s *stream) isCut() bool { return s.chosen.Result.Pushed < s.result.Pushed }

func head(source scenarios.Source, n int64) *scenarios.Source {
	source.Messages = tune.Head(uint64(n), &source, source.Messages)
	if reseed := source.Reseed; reseed != nil {
		source.Reseed = func(step uint64) iter.Seq[scenarios.Message] { return tune.Head(uint64(n), &source, reseed(step)) }
	}
	return &source
}

// pace is when a source's messages arrive.
type pace struct {
	first, last engine.Time
	period      float64 // the mean nanoseconds between two messages of one key; 0 if unknown
}

func paceOf(source *scenarios.Source) (p pace) {
	keys := make([]struct {
		seen bool
		last engine.Time
	}, max(len(source.Keys), 1))
	started, gaps := false, 0
	for m := range source.Messages {
		if !started {
			started, p.first, p.last = true, m.Arrival, m.Arrival
		}
		p.last = max(p.last, m.Arrival)
		if extra.Covers(source.Counted, m.Count) == 0 {
			continue
		}
		key := &keys[m.Key]
		if key.seen {
			gaps++
			p.period += float64(p.last.Sub(key.last))
		}
		key.seen, key.last = true, p.last
	}
	p.period /= float64(max(gaps, 1))
	return p
}

func (s *stream) replay(p pace) (err error) {
	span := float64(p.last.Sub(p.first)) + float64(s.source.Config.MaxWait)
	line := &s.timeline
	line.Width = intervalOver(span / maxIntervals)
	intervals := replay.Intervals{Done: func(i replay.Interval) error {
		line.Intervals = append(line.Intervals, i)
		return nil
	}}
	_ = intervals.Add(0, scenarios.Event{}) // the first arrival may be a heartbeat, which is no event; Done cannot fail
	s.result, err = replay.Run(&s.source, func(e scenarios.Event) error {
		return cmp.Or(s.waits.Observe(e), intervals.Add(min(int64(e.At.Sub(p.first)/line.Width), maxIntervals-1), e))
	})
	return cmp.Or(err, intervals.Finish())
}

// intervalOver returns a round duration of at least the given number of nanoseconds.
func intervalOver(ns float64) time.Duration {
	unit := float64(unitFor(ns).size)
	return time.Duration(roundStep(max(ns/unit, 1)) * unit)
}
