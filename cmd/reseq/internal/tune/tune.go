// Package tune searches for the settings that meet an objective on a source.
package tune

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/reseq/reseq/cmd/reseq/internal/replay"
	"github.com/reseq/reseq/cmd/reseq/internal/snippet"
	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/scenarios"
)

// Steps is about how many replays a tuning takes.
const Steps = 100

// Objective is what the settings must keep to. A limit of zero is none.
type Objective struct {
	MaxDrop            float64 // a share of the messages that could be sent
	MaxDelay, P99Delay time.Duration
	MaxHeld            int
}

// Settings are what is searched. A MaxWait of zero is none.
type Settings struct {
	Capacity  int
	MaxWait   time.Duration
	AdaptLate float64
	MaxHeld   int // over all keys
	Lateness  time.Duration
}

// Point is what some settings do to the source.
type Point struct {
	Settings
	Source *scenarios.Source // under those settings
	Result replay.Result
	// Drops are the late drops that the settings caused, and DropShare is their share of what could be sent.
	// With ranges, both count positions.
	Drops     uint64
	DropShare float64

	shortfall uint64 // could be sent and was not, for whatever reason
	shape     snippet.Shape
}

// Tuning is the outcome of a search.
type Tuning struct {
	Source    *scenarios.Source
	Objective Objective
	// Hindsight is the result of knowing the losses in advance: it sends all that came, and never waits for a lost message.
	Hindsight scenarios.Result
	Frontier  []Curve

	// Best and Recommended are nil if the objective cannot be met. Nearest has some that can.
	Best, Recommended *Point
	Check             Check
	Nearest           []Alternative
	// Joined is Recommended for unknown first positions. It and Consumer are nil where they do not apply.
	Joined   *Point
	Consumer *Consumer
}

// Run calls step, from one goroutine at a time, after each replay.
func Run(source *scenarios.Source, objective Objective, step func()) (*Tuning, error) {
	return RunAndCheckOn(source, nil, objective, step)
}

// RunAndCheckOn tunes on all of one source and checks on the other, unless that is nil.
func RunAndCheckOn(source, other *scenarios.Source, objective Objective, step func()) (*Tuning, error) {
	if source.Config.Strict {
		return nil, errors.New("a strict engine never gives up on a gap, so there is nothing to tune")
	}
	if other != nil && other.Keyed && !source.Keyed {
		return nil, fmt.Errorf("%s has several keys or epochs and %s has not, so they need different engines; tune on the former", other.Name, source.Name)
	}
	run := &progress{step: step}
	whole, err := load(source, run)
	if err != nil {
		return nil, err
	}
	whole.shape = snippet.ShapeOf(&whole.source)
	whole.waitAtLeast(min(whole.supportedWait(), cmp.Or(objective.shortestDelay(), longestSetting)))
	t := &Tuning{Source: source, Objective: objective, Hindsight: whole.hindsight}
	var earlier *data
	var early *Point
	var group sync.WaitGroup
	group.Go(func() { t.Frontier = whole.frontier() })
	group.Go(func() { t.Best = whole.tightest(objective) })
	if source.Reseed == nil && other == nil {
		group.Go(func() {
			earlier = whole.earlierPart()
			early = earlier.tightest(objective)
		})
	}
	group.Wait()
	switch {
	case t.Best == nil:
		t.Nearest = whole.nearest(objective)
		return t, run.err
	case other != nil:
		unseen, err := load(other, run)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", other.Name, err)
		}
		if fault := unseen.standstill(t.Best.Settings); fault != "" {
			return nil, fmt.Errorf("%s cannot check a wait, as its %s; correct those times, or cut it there", other.Name, fault)
		}
		t.Recommended, t.Check = whole.recommendAgainst(unseen, objective, t.Best)
	case source.Reseed == nil:
		t.Recommended, t.Check = whole.recommendForTrace(objective, earlier, early, t.Best)
		if fault := whole.standstill(t.Recommended.Settings); fault != "" {
			t.Check.invalidate("The trace's " + fault + ", so these settings are unchecked and may drop far more. Correct those times, or cut the trace there.")
		}
	default:
		t.Recommended, t.Check = whole.recommendForScenario(objective, t.Best)
	}
	if caveats := whole.uncountedLosses(objective, t.Recommended); caveats != "" {
		t.Check.warn(caveats)
	}
	t.Joined, t.Consumer = whole.withJoin(t.Recommended.Settings), whole.forConsumer(objective, t.Recommended.Settings)
	return t, run.err
}

func (o Objective) isMetBy(p *Point) bool {
	return p.DropShare <= o.MaxDrop && o.allowsWaitsOf(p) && (o.MaxHeld == 0 || p.Result.PeakHeld <= o.MaxHeld)
}

func (o Objective) allowsWaitsOf(p *Point) bool {
	return (o.MaxDelay == 0 || p.Result.Wait.Max <= o.MaxDelay) && (o.P99Delay == 0 || p.Result.Wait.P99 <= o.P99Delay)
}

func (s Settings) over(source scenarios.Source) *scenarios.Source {
	c := &source.Config
	c.Capacity, c.MaxWait, c.AdaptLate, c.MaxHeld = s.Capacity, s.MaxWait, s.AdaptLate, s.MaxHeld
	extra.TimingOf(&source).Lateness = s.Lateness
	return &source
}

// progress is shared by all replays of one tuning.
type progress struct {
	lock sync.Mutex
	step func()
	err  error // the first
}

func (p *progress) note(err error) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.err = cmp.Or(p.err, err)
	p.step()
}

func (p *progress) failed() bool {
	p.lock.Lock()
	defer p.lock.Unlock()
	return p.err != nil
}
