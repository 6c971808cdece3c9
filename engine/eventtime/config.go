package eventtime

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/reseq/reseq/engine"
)

// What a zero in a [Config] stands for.
const (
	DefaultCapacity   = 1 << 20
	DefaultMaxSources = 1 << 16
)

// The queue numbers its messages in 32 bits.
const highestCapacity = 1 << 30

// Config sets a sorter's limits. The zero value is valid.
type Config struct {
	// Lateness is how far the watermark stays behind the highest time, on the senders' clock.
	// A message that is no further behind than this is never late, unless a limit below has sent others early.
	Lateness time.Duration

	// MaxWait, unless zero, is the longest that a message is held, on the receiver's clock.
	// It is then sent, with all that are earlier. Without it, the last messages before a silence wait until that ends.
	MaxWait time.Duration

	// Capacity is the most messages held at once. Beyond it, the earliest is sent.
	// It reserves no memory. Zero means [DefaultCapacity], and more than 2^30 means 2^30.
	Capacity int

	// MaxAhead, unless zero, keeps one wrong clock from making all other messages late. A message whose time is
	// more than this above all accepted times is set aside as a suspect. Three suspects in a row show a real
	// pause, and are accepted. Otherwise they are dropped as stray.
	MaxAhead time.Duration

	// IdleTimeout, unless zero, keeps a source that has been silent for so long from holding the watermark back.
	IdleTimeout time.Duration

	// MaxSources makes room for a new source by forgetting one that is idle, or else the one
	// that has been silent longest. Zero means [DefaultMaxSources].
	MaxSources int
}

// Validate returns an error that names the first bad field.
func (c Config) Validate() error {
	return cmp.Or(notNegative("Lateness", c.Lateness), notNegative("MaxWait", c.MaxWait), notNegative("Capacity", c.Capacity),
		notNegative("MaxAhead", c.MaxAhead), notNegative("IdleTimeout", c.IdleTimeout), notNegative("MaxSources", c.MaxSources))
}

func notNegative[N ~int | ~int64](field string, n N) error {
	if n < 0 {
		return fmt.Errorf("eventtime: Config.%s is %v; it must not be negative", field, n)
	}
	return nil
}

// Handler receives a sorter's events. Send is required, and Drop is optional.
type Handler[T any] struct {
	Send func(Sent[T])
	Drop func(Dropped[T])
}

func (h Handler[T]) check() error {
	if h.Send == nil {
		return errors.New("eventtime: Handler.Send is nil")
	}
	return nil
}

// Sent is a message delivered in order.
type Sent[T any] struct {
	At     engine.Time
	Value  T
	Waited time.Duration
	// Reason is Buffered if the watermark has reached it, or Passthru if it was at or behind the watermark as it came.
	// For one that is sent early, it is Timeout, Full or Flush.
	Reason engine.Reason
}

// Dropped is a message that was received and given up.
type Dropped[T any] struct {
	At    engine.Time
	Value T
	// Reason is Late, or Stray for a suspect of [Config].MaxAhead, or Aborted if a [Concurrent] was stopped.
	Reason engine.Reason
}
