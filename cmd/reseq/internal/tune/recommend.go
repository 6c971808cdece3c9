package tune

import (
	"cmp"
	"fmt"
	"math"

	"github.com/reseq/reseq/internal/spans"
	"github.com/reseq/reseq/scenarios"
)

const (
	usualMargin  = 0.2
	tunedPart    = 0.7 // of a trace; the rest checks
	seedsInCheck = 2
)

// Check says how a recommendation did on data that it was not tuned on.
type Check struct {
	Margin   float64 `json:"margin"` // added to the wait and the capacity, where the objective left room
	TunedOn  string  `json:"tuned_on"`
	Data     string  `json:"data"`
	Messages uint64  `json:"messages"`
	Drops    uint64  `json:"drops"`
	// DropBound is the upper end of a 95% interval for the share of drops, were they independent.
	DropBound float64 `json:"drop_bound"`
	// MoreMessages would bring that down to the objective, if they dropped the same share.
	MoreMessages uint64 `json:"more_messages,omitempty"`
	Passed       bool   `json:"passed"`
	// Thin warns against taking the recommendation as it is. Caveat says why.
	Thin   bool   `json:"thin"`
	Caveat string `json:"caveat,omitempty"`

	isVoid     bool   // its counts say nothing of the recommended settings
	sent, slow uint64 // messages, and those sent after more than P99Delay
}

func (d *data) earlierPart(o Objective) *data {
	earlier := newData(d.source, Head(d.cut(), d.source.Messages), d.shared)
	earlier.waitAtLeast(d.leastWait)
	earlier.lengthenWait(o)
	earlier.sample = d.sample // which has tried much already
	return earlier
}

// cut leaves a message for the check, if there are two.
func (d *data) cut() uint64 {
	return min(uint64(math.Ceil(tunedPart*float64(d.messages))), max(d.messages-1, 1))
}

// recommendForTrace trusts what was tuned on the earlier part only if it also meets the objective on the later part.
func (d *data) recommendForTrace(o Objective, earlier *data, early, best *Point) (*Point, Check) {
	check := Check{TunedOn: "the first 70% of the trace", Data: "the last 30% of the trace"}
	var recommended *Point
	recommended, check.Margin = d.withMargin(o, cmp.Or(early, best).Settings, usualMargin)
	d.check(recommended.Settings, o, earlier, &check)
	check.conclude(o, d)
	meetsObjective := early != nil && check.Passed && o.IsMetBy(recommended)
	isAsGood := (!d.hasRestarts || recommended.faults() <= best.faults()) && judgesAsWell(d, recommended.Settings, best.Settings)
	if meetsObjective && isAsGood {
		return recommended, check
	}
	recommended, check.Margin = d.withMargin(o, best.Settings, usualMargin)
	check.TunedOn = "the whole trace"
	finding := "missed the objective"
	if meetsObjective {
		finding = "did worse than these with its restarts, outliers or copies"
	} else if !check.Passed {
		finding += " on the rest, with " + check.outcome(o)
	}
	check.invalidate("Settings tuned on the first 70% alone " + finding + ": the stream changes, or the trace is short. " +
		"These are tuned on all of it, and no unseen data has checked them; give another trace with --check-on.")
	return recommended, check
}

// recommendAgainst leaves the settings as they are if they fail the check, because changing
// them would tune them on the data that is meant to check them.
func (d *data) recommendAgainst(other *scenarios.Source, o Objective, best *Point) (recommended *Point, check Check, err error) {
	check = Check{TunedOn: "all of " + d.source.Name, Data: other.Name}
	recommended, check.Margin = d.withMargin(o, best.Settings, usualMargin)
	// It is not read under the chosen distances, by which their own repeats could pass for new messages.
	if other, err = recommended.reopen(other, map[string]string{}); err != nil {
		return nil, check, err
	}
	unseen := &data{source: *other, shared: d.shared}
	unseen.source.Keyed, unseen.source.Changes = d.source.Keyed, nil
	c := d.source.Config
	unseen.under(distances{c.MaxJump, c.MaxBack, c.MaxAhead, c.EpochGrace}).check(recommended.Settings, o, nil, &check)
	check.conclude(o, d)
	if !check.Passed {
		check.warn("The settings miss the objective there. Tune on that trace, and check on this one.")
	}
	return recommended, check, nil
}

// recommendForScenario widens the margin until it holds, with new seeds each time.
func (d *data) recommendForScenario(o Objective, best *Point) (recommended *Point, check Check) {
	for round, margin := range []float64{usualMargin, 0.5, 1} {
		check = Check{TunedOn: "the scenario's seed", Data: fmt.Sprint(seedsInCheck, " other seeds")}
		recommended, check.Margin = d.withMargin(o, best.Settings, margin)
		for i := range seedsInCheck {
			d.of(d.source.Reseed(uint64(1+round*seedsInCheck+i))).check(recommended.Settings, o, nil, &check)
		}
		check.conclude(o, d)
		if check.Passed || check.Margin < margin {
			break
		}
	}
	if !check.Passed {
		check.warn("The settings missed the objective on other seeds, even with the widest margin tried; loosen the objective, or simulate more --messages.")
	}
	return recommended, check
}

// withMargin loosens the settings by as much of the margin as the objective allows.
func (d *data) withMargin(o Objective, tight Settings, margin float64) (*Point, float64) {
	for ; margin > 0.01; margin /= 2 {
		s := tight.loosened(o, margin)
		if d.isByTime() {
			s = tight.loosenedByTime(o, margin)
		}
		if p := d.try(s); s != tight && o.allowsWaitsOf(p) && d.isNoWorse(o, s, tight) {
			return p, margin
		}
	}
	return d.try(tight), 0
}

// isNoWorse is not a given for looser settings, as a restart needs more evidence under them.
func (d *data) isNoWorse(o Objective, loose, tight Settings) bool {
	return (o.IsMetBy(d.try(loose)) || !o.IsMetBy(d.try(tight))) && judgesAsWell(d, loose, tight)
}

func (s Settings) loosened(o Objective, margin float64) Settings {
	s.MaxWait = min(widen(s.MaxWait, margin), cmp.Or(o.MaxDelay, math.MaxInt64))
	s.Capacity = min(int(math.Ceil((1+margin)*float64(s.Capacity))), cmp.Or(o.MaxHeld, unlimited))
	if s.AdaptLate > 0 {
		s.AdaptLate = max(roundShare(s.AdaptLate/(1+margin)), minAdaptLate)
	}
	return s
}

// check adds what the settings do after the earlier part, which may be nil.
func (d *data) check(s Settings, o Objective, earlier *data, into *Check) {
	var after, pushed uint64
	before := new(Point)
	if earlier != nil {
		after, before = earlier.messages, earlier.try(s)
	}
	p := d.watch(s, func(e scenarios.Event) error {
		switch {
		case e.Kind == scenarios.Push:
			pushed++
		case e.Kind == scenarios.Send && pushed >= after:
			into.sent++
			if o.P99Delay > 0 && e.Waited > o.P99Delay {
				into.slow++
			}
		}
		return nil
	})
	into.Messages = spans.Sum(into.Messages, p.wanted()-min(before.wanted(), p.wanted()))
	into.Drops = spans.Sum(into.Drops, p.faults()-min(before.faults(), p.faults()))
}
