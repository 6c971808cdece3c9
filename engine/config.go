package engine

import (
	"fmt"
	"math"
	"time"
)

// DefaultCapacity is what a [Config].Capacity of zero stands for.
const DefaultCapacity = 4096

// strayPos has no successor, so no stream may use it.
const strayPos = math.MaxUint64

// Config sets an engine's limits. The zero value is valid.
type Config struct {
	// Capacity is the most messages held at once, however far apart they are.
	// It reserves no memory. Zero means [DefaultCapacity].
	Capacity int

	// MaxWait is the longest that a message is held. Zero means no limit: a
	// lost message then holds up the stream until Capacity overflows.
	MaxWait time.Duration

	// First is the position at which the stream starts.
	First uint64

	// Strict never gives up on a gap, except in Flush and SkipTo. A message that
	// does not fit is dropped as [Full], and one that has waited MaxWait as
	// [Expired]. Either position may be pushed again.
	Strict bool
}

// expiresMessages reports whether each held message needs a deadline of its own.
func (c Config) expiresMessages() bool { return c.Strict && c.MaxWait > 0 }

// Validate returns an error that names the first bad field.
func (c Config) Validate() error {
	switch {
	case c.Capacity < 0:
		return fmt.Errorf("engine: Config.Capacity is %d; it must not be negative", c.Capacity)
	case c.MaxWait < 0:
		return fmt.Errorf("engine: Config.MaxWait is %v; it must not be negative", c.MaxWait)
	case c.First == strayPos:
		return fmt.Errorf("engine: Config.First is %d; the highest position is one less", c.First)
	}
	return nil
}
