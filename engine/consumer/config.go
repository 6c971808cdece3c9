package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// Order says which messages run one at a time, in the order of their delivery.
type Order uint8

// The orders, from the most parallel to the least.
const (
	ByKey Order = iota
	ByPartition
	Global
)

// Policy says what becomes of a message after its last attempt.
type Policy uint8

const (
	// Stop starts no more work, and leaves the message uncommitted.
	Stop Policy = iota
	// DeadLetter gives the message to [Handler].DeadLetter until that succeeds. Its key then goes on.
	DeadLetter
	// SlowLane goes on trying every MaxBackoff, on at most SlowWorkers at once, while its key waits.
	// When one such key succeeds, the others get an attempt on ordinary workers.
	// A failure that no retry can fix goes to Handler.DeadLetter if that is set, and otherwise stops the consumer.
	SlowLane
	// Divert stores the message in Config.Letters. The key's later messages are stored after
	// it without being handled, until [Consumer.Redrive] has handled them all. Messages are
	// committed once stored. The key's position does not advance.
	Divert
)

// Config sets a consumer's limits. The zero value is valid, and zero stands for each default.
type Config struct {
	Order   Order
	Workers int // calls at once; default 16

	// MaxUncommitted bounds each partition's messages from the oldest unfinished
	// one on, finished ones included. Default 10,000.
	MaxUncommitted int

	Attempts    int           // before OnFailure applies; default 5
	Backoff     time.Duration // after the first failure, and doubled each time; default 100 ms
	MaxBackoff  time.Duration // default 10 s, or Backoff if that is more
	OnFailure   Policy
	SlowWorkers int // default 1

	// Timeout, unless zero, is when a call counts as hung. Its context is cancelled,
	// and another worker takes its place. Its key waits until it returns, and it
	// has then failed, even if it returns nil.
	Timeout time.Duration

	// A message that is still early after ParkFor, or while MaxParked others are parked, has failed.
	ParkFor   time.Duration // default 1 minute
	MaxParked int           // default 10,000

	// Reorder, unless nil, puts each key's messages in order of position first.
	Reorder *Reorder

	// Letters is required by [Divert], as are Handler.Encode and Handler.Decode.
	Letters LetterStore

	// SeparateFeeds promises that a push that blocks holds up no other partition, as when each has a
	// goroutine of its own. Without it, MaxWait and ParkFor pause in all partitions while one blocks.
	SeparateFeeds bool

	// Logger, unless nil, is where a [Consumer] logs retries, gaps, dead letters, back-pressure and rebalances.
	// Each kind is logged at most 10 times in 10 s.
	Logger *slog.Logger
}

// Reorder is for keys whose messages are delivered out of order. One process must receive all of a key.
// Late messages and gaps go to the failure policy, with [ErrLate] and a [GapError].
type Reorder struct {
	// MaxWait is how long a message waits for those before it. Time under
	// back-pressure does not count. Zero means no limit.
	MaxWait time.Duration
	// MaxHeld limits how many messages may wait for earlier ones. Beyond that, the oldest gap is given up. Default 10,000.
	MaxHeld int
	First   uint64 // every key's first position
	// Positions keeps each key's progress. Only one that outlives the process can resume after a crash.
	Positions PositionStore
	// SoleConsumer promises that this process has all partitions. Without it, a key
	// with unfinished messages in two of them stops the consumer, as other processes may have more of the key's messages.
	SoleConsumer bool
}

// Handler does the work. Its functions run on many goroutines, but for one key never two at once.
type Handler[T any] struct {
	// Handle is required. An error or a panic is a failure.
	Handle func(ctx context.Context, m Message[T]) error
	// DeadLetter must return nil only once the message is safely stored.
	DeadLetter func(ctx context.Context, m Message[T], cause error) error
	// Ack is for a broker that takes acknowledgements one by one. It is called
	// once for a message that is finished, unless a revoke of its partition or Run's context
	// ended first. Under [Reorder], repeats of held positions beyond MaxHeld get none.
	Ack func(m Message[T])
	// Encode and Decode turn a value into that of a [Letter], and back. Without Reorder, a redrive
	// recognises a message that was delivered twice by its offset and these bytes, so all processes should encode alike.
	Encode func(value T) ([]byte, error)
	Decode func(encoded []byte) (T, error)
}

func (c Config) withDefaults() Config {
	const manyMessages = 10_000
	c.Workers, c.SlowWorkers, c.Attempts = cmp.Or(c.Workers, 16), cmp.Or(c.SlowWorkers, 1), cmp.Or(c.Attempts, 5)
	c.MaxUncommitted, c.MaxParked, c.ParkFor = cmp.Or(c.MaxUncommitted, manyMessages), cmp.Or(c.MaxParked, manyMessages), cmp.Or(c.ParkFor, time.Minute)
	c.Backoff = cmp.Or(c.Backoff, min(100*time.Millisecond, cmp.Or(c.MaxBackoff, time.Hour)))
	c.MaxBackoff = cmp.Or(c.MaxBackoff, max(10*time.Second, c.Backoff))
	if c.Reorder != nil {
		c.Reorder = new(*c.Reorder)
		c.Reorder.MaxHeld = cmp.Or(c.Reorder.MaxHeld, manyMessages)
	}
	return c
}

func validate[T any](c Config, h Handler[T]) error {
	switch {
	case h.Handle == nil:
		return errors.New("consumer: Handler.Handle is nil")
	case c.Order > Global:
		return fmt.Errorf("consumer: Config.Order is %d; use ByKey, ByPartition or Global", c.Order)
	case c.OnFailure > Divert:
		return fmt.Errorf("consumer: Config.OnFailure is %d; use Stop, DeadLetter, SlowLane or Divert", c.OnFailure)
	case c.OnFailure == DeadLetter && h.DeadLetter == nil:
		return errors.New("consumer: Config.OnFailure is DeadLetter, but Handler.DeadLetter is nil")
	case c.OnFailure == Stop && h.DeadLetter != nil:
		return errors.New("consumer: Handler.DeadLetter would never be called, as Config.OnFailure is Stop")
	case c.MaxBackoff > 0 && c.MaxBackoff < c.Backoff:
		return errors.New("consumer: Config.MaxBackoff is less than Config.Backoff")
	}
	return cmp.Or(
		notNegative("Config.Workers", c.Workers), notNegative("Config.MaxUncommitted", c.MaxUncommitted), notNegative("Config.Attempts", c.Attempts),
		notNegative("Config.Backoff", c.Backoff), notNegative("Config.MaxBackoff", c.MaxBackoff), notNegative("Config.SlowWorkers", c.SlowWorkers),
		notNegative("Config.Timeout", c.Timeout), notNegative("Config.ParkFor", c.ParkFor), notNegative("Config.MaxParked", c.MaxParked),
		c.Reorder.validate(c.Order), validateDivert(c, h),
	)
}

func validateDivert[T any](c Config, h Handler[T]) error {
	switch {
	case c.OnFailure != Divert && c.Letters != nil:
		return errors.New("consumer: Config.Letters would never be used, as Config.OnFailure is not Divert")
	case c.OnFailure != Divert:
		return nil
	case c.Letters == nil:
		return errors.New("consumer: Config.OnFailure is Divert, but Config.Letters is nil")
	case h.Encode == nil || h.Decode == nil:
		return errors.New("consumer: Config.OnFailure is Divert, which needs Handler.Encode and Handler.Decode")
	case h.DeadLetter != nil:
		return errors.New("consumer: Handler.DeadLetter would never be called, as Divert keeps its letters in Config.Letters")
	case c.Order != ByKey:
		return errors.New("consumer: Divert needs Config.Order to be ByKey")
	}
	return nil
}

func (r *Reorder) validate(order Order) error {
	switch {
	case r == nil:
		return nil
	case order != ByKey:
		return errors.New("consumer: Config.Reorder needs Config.Order to be ByKey")
	case r.Positions == nil:
		return errors.New("consumer: Reorder.Positions is nil; use a store that outlives the process, or NewMemoryPositions")
	}
	return cmp.Or(notNegative("Reorder.MaxWait", r.MaxWait), notNegative("Reorder.MaxHeld", r.MaxHeld))
}

func notNegative[N int | time.Duration](field string, n N) error {
	if n < 0 {
		return fmt.Errorf("consumer: %s is %v; it must not be negative", field, n)
	}
	return nil
}
