package scenarios

import (
	"cmp"
	"math"
	"slices"

	"github.com/reseq/reseq/engine"
)

// settings is the [settings] table of a scenario file.
type settings struct {
	Capacity      count     `toml:"capacity"`
	MaxWait       span      `toml:"max_wait"`
	AdaptLate     lateShare `toml:"adapt_late"`
	MaxBytes      count     `toml:"max_bytes"`
	Join          bool      `toml:"join"`
	Strict        bool      `toml:"strict"`
	MaxJump       count     `toml:"max_jump"`
	MaxBack       count     `toml:"max_back"`
	SnapshotEvery span      `toml:"snapshot_every"`
	IdleTimeout   span      `toml:"idle_timeout"`
	EpochGrace    span      `toml:"epoch_grace"`
	MaxKeys       count     `toml:"max_keys"`
	MaxHeld       count     `toml:"max_held"`
	Lateness      span      `toml:"lateness"`
	MaxAhead      span      `toml:"max_ahead"`
	Changes       []struct {
		After   span  `toml:"after"`
		MaxWait *span `toml:"max_wait"`
	} `toml:"change"`
}

func (s settings) applyTo(source *Source) error {
	if s.MaxKeys.n > math.MaxInt32 {
		return &keyError{key: `(settings\.)?max_keys`, cause: "`max_keys` must be from 1 to 2,147,483,647"}
	}
	source.Config = engine.KeyedConfig{
		Config: engine.Config{
			Capacity: int(s.Capacity.n), MaxWait: s.MaxWait.Duration, AdaptLate: float64(s.AdaptLate.Share), MaxBytes: int(s.MaxBytes.n),
			Join: s.Join, Strict: s.Strict, MaxJump: uint64(s.MaxJump.n), MaxBack: uint64(s.MaxBack.n),
		},
		IdleTimeout: s.IdleTimeout.Duration, EpochGrace: s.EpochGrace.Duration, MaxKeys: int(s.MaxKeys.n), MaxHeld: int(s.MaxHeld.n),
	}
	source.SnapshotEvery = s.SnapshotEvery.Duration
	source.timing.Lateness, source.timing.MaxAhead = s.Lateness.Duration, s.MaxAhead.Duration
	for i, change := range s.Changes {
		if change.MaxWait == nil {
			return &keyError{`settings\.change`, i, "a change needs `max_wait`"}
		}
		source.Changes = append(source.Changes, Change{change.After.Duration, change.MaxWait.Duration})
	}
	slices.SortStableFunc(source.Changes, func(a, b Change) int { return cmp.Compare(a.After, b.After) })
	return nil
}
