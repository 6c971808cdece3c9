package sort

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/trace"
)

const (
	defaultCapacity      = 50_000
	capacityWithLateness = 1_000_000
	defaultMaxKeys       = 100_000
	defaultWait          = time.Second // beyond the lateness

	unlimited time.Duration = math.MaxInt64
)

// Options are the command's flags. Zero values and nil stand for the defaults.
type Options struct {
	Reading   trace.Options
	DropsLate bool

	Capacity    int
	MaxWait     *time.Duration
	IdleTimeout time.Duration

	Lateness *time.Duration
	MaxAhead time.Duration

	First  *uint64
	Engine engine.KeyedConfig // but for what is above
}

// settle fills in the defaults, which depend on whether any input is live.
func (o *Options) settle(inputs []Input) error {
	isLive := slices.ContainsFunc(inputs, func(in Input) bool { return in.IsLive })
	if o.Reading.Source != "" && isLive && len(inputs) > 1 {
		return errors.New("--source takes regular files or a single pipe; of several pipes, each is a source already")
	}
	wait, capacity := defaultWait, defaultCapacity
	if o.Lateness != nil {
		wait, capacity = max(*o.Lateness, *o.Lateness+defaultWait), capacityWithLateness
	}
	if o.Engine.Strict { // a deadline would give up lines
		wait = 0
	}
	o.Lateness, o.MaxWait = cmp.Or(o.Lateness, new(unlimited)), cmp.Or(o.MaxWait, &wait)
	o.Capacity = cmp.Or(o.Capacity, capacity)
	if !isLive {
		o.MaxWait, o.IdleTimeout = new(time.Duration), 0
	}
	return nil
}

// maxHeldBytes bounds the memory in the cases that the limits of the sorter and the engine do not cover.
func (o *Options) maxHeldBytes() int {
	lines := min(max(o.Capacity, o.Engine.MaxHeld), math.MaxInt32/weightBytes)
	return max(24<<20, lines*weightBytes*3/2, o.Engine.MaxBytes+o.Engine.MaxBytes/2)
}
