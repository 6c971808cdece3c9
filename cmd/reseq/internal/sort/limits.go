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

	unlimited time.Duration = math.MaxInt64
)

// settleLimits fills in the defaults of a stream, which depend on whether any input is live.
func (o *Options) settleLimits(inputs []Input) error {
	isLive := slices.ContainsFunc(inputs, func(in Input) bool { return in.IsLive })
	if o.Reading.Source != "" && isLive && len(inputs) > 1 {
		return errors.New("--source takes regular files or a single pipe; of several pipes, each is a source already")
	}
	s := &o.Settings
	wait, capacity := defaultWait, defaultCapacity
	if o.Given.Has("lateness") {
		wait, capacity = max(s.Lateness, s.Lateness+defaultWait), capacityWithLateness
	} else {
		s.Lateness = unlimited
	}
	s.Capacity = cmp.Or(s.Capacity, capacity)
	switch {
	case !isLive:
		s.MaxWait, s.IdleTimeout = 0, 0
	case !o.Given.Has("max-wait") && !s.Strict: // there a deadline would give up lines
		s.MaxWait = wait
	}
	return nil
}

// maxHeldBytes bounds the memory in the cases that the limits of the sorter and the engine do not cover.
func (o *Options) maxHeldBytes() int {
	s := &o.Settings
	lines := min(max(s.Capacity, s.MaxHeld), math.MaxInt32/weightBytes)
	return max(24<<20, lines*weightBytes*3/2, s.MaxBytes+s.MaxBytes/2)
}
