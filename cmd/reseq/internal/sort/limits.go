package sort

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"
)

const (
	defaultCapacity      = 50_000
	capacityWithLateness = 1_000_000
	defaultMaxKeys       = 100_000
	defaultWait          = time.Second // beyond the lateness

	// defaultMaxAhead catches a wrong year. It is no shorter, as inputs may well be days or weeks apart.
	defaultMaxAhead = 180 * 24 * time.Hour

	unlimited time.Duration = math.MaxInt64
)

// settleLimits fills in the defaults of a stream, which depend on whether any input is live.
func (o *Options) settleLimits(inputs []Input) error {
	isLive := slices.ContainsFunc(inputs, func(in Input) bool { return in.IsLive })
	if o.Reading.Source != "" && isLive && len(inputs) > 1 {
		return errors.New("--source takes regular files or a single pipe; of several pipes or followed files, each is a source already")
	}
	s := &o.Settings
	beyondLateness := func(d time.Duration) time.Duration { return s.Lateness + min(d, unlimited-s.Lateness) }
	s.MaxAhead = cmp.Or(s.MaxAhead, beyondLateness(defaultMaxAhead))
	if o.Follow { // files never end, and one may be silent for ever
		if !o.Given.Has("max-wait") && !s.Strict { // there a deadline would give up lines
			s.MaxWait = beyondLateness(defaultWait)
		}
		if !o.Given.Has("idle-timeout") {
			o.waitForSilent = cmp.Or(s.MaxWait, beyondLateness(defaultWait))
		}
	}
	if !isLive {
		s.MaxWait, s.IdleTimeout = 0, 0
	}
	o.waitForSilent = cmp.Or(o.waitForSilent, s.IdleTimeout)
	if o.Given.Has("lateness") {
		s.Capacity = cmp.Or(s.Capacity, capacityWithLateness)
	} else {
		s.Capacity, s.Lateness = cmp.Or(s.Capacity, defaultCapacity), unlimited
	}
	return nil
}

// needsTimeUnit reports whether a flag gives a span of the inputs' times.
func (o *Options) needsTimeUnit() bool {
	return o.Given.Has("lateness") && o.Settings.Lateness > 0 || o.Given.Has("max-ahead")
}

// maxHeldBytes bounds the memory in the cases that the limits of the sorter and the engine do not cover.
func (o *Options) maxHeldBytes() int {
	s := &o.Settings
	lines := min(max(s.Capacity, s.MaxHeld), math.MaxInt32/weightBytes)
	return max(24<<20, lines*weightBytes*3/2, s.MaxBytes+s.MaxBytes/2)
}
