package scenarios

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/trace"
)

// Options change what a source says of itself. Zero values change nothing.
// Errors call them by the flags of the reseq command.
type Options struct {
	// The engine's settings. Wrap is the width of a counter that wraps around.
	Capacity      *int
	MaxWait       *time.Duration
	AdaptLate     *Share
	MaxBytes      *int
	First         *uint64
	Join          *bool
	Strict        *bool
	MaxJump       *uint64
	Wrap          *int
	SnapshotEvery *time.Duration

	// The keyed engine's settings.
	IdleTimeout *time.Duration
	EpochGrace  *time.Duration
	MaxKeys     *int
	MaxHeld     *int

	// For a scenario; they hold in all its phases. A trace is cut short at
	// Messages, and Period spaces its rows if it has no times.
	Messages *int64
	Period   *time.Duration
	Noise    *time.Duration
	Loss     *Share
	Seed     *uint64

	// For a trace: its columns, the statuses that stand for its positions, the
	// unit of its times, and "." or ",".
	Position, Arrival, Origin string
	Key, Epoch, Size          string
	Partition, Worker         string
	Order                     []string
	TimeUnit, DecimalMark     string
}

// allOptions adds the options that only the command can give.
type allOptions struct {
	Options
	extra extra.Options
}

func (o allOptions) validate() error {
	if o.extra.Count != "" && o.extra.Last != "" {
		return errors.New("--count and --last both give a row's range, so give only one of them")
	}
	if order := o.extra.RowOrder; order != "" && order != trace.FileOrder && order != trace.TimeOrder {
		return errors.New("--row-order takes file or time")
	}
	if o.Wrap != nil && *o.Wrap != 0 && (*o.Wrap < minWrap || *o.Wrap > maxWrap) {
		return errors.New("--wrap takes the bits of the counter, from 8 to 32")
	}
	if o.Loss != nil && !o.Loss.valid() {
		return errors.New("--loss must be from 0% to 100%")
	}
	for i, status := range o.Order {
		if status == "" || slices.ContainsFunc(o.Order[:i], func(earlier string) bool { return strings.EqualFold(earlier, status) }) {
			return errors.New("--order takes each status once, with commas between them")
		}
	}
	return cmp.Or(
		extra.CheckRanges(o.First, float64(*cmp.Or(o.AdaptLate, new(Share))), *cmp.Or(o.MaxKeys, new(int))),
		positive("--capacity", o.Capacity), positive("--messages", o.Messages), positive("--period", o.Period),
		notNegative("--max-wait", o.MaxWait), notNegative("--max-bytes", o.MaxBytes), notNegative("--noise", o.Noise),
		notNegative("--snapshot-every", o.SnapshotEvery), notNegative("--idle-timeout", o.IdleTimeout),
		notNegative("--epoch-grace", o.EpochGrace), notNegative("--max-keys", o.MaxKeys), notNegative("--max-held", o.MaxHeld),
		notNegative("--lateness", o.extra.Lateness), notNegative("--max-ahead", o.extra.MaxAhead),
	)
}

func positive[N ~int | ~int64](flag string, n *N) error {
	if n != nil && *n <= 0 {
		return errors.New(flag + " must be more than 0")
	}
	return nil
}

func notNegative[N ~int | ~int64](flag string, n *N) error {
	if n != nil && *n < 0 {
		return errors.New(flag + " must not be negative")
	}
	return nil
}

// configure overrides the source's own settings with the options, except for First, which the numbering sets.
func (o allOptions) configure(s *Source) error {
	c := &s.Config
	override(&c.Capacity, o.Capacity)
	override(&c.MaxWait, o.MaxWait)
	override(&c.AdaptLate, (*float64)(o.AdaptLate))
	override(&c.MaxBytes, o.MaxBytes)
	override(&c.Join, o.Join)
	override(&c.Strict, o.Strict)
	override(&c.MaxJump, o.MaxJump)
	override(&c.MaxBack, o.extra.MaxBack)
	override(&c.IdleTimeout, o.IdleTimeout)
	override(&c.EpochGrace, o.EpochGrace)
	override(&c.MaxKeys, o.MaxKeys)
	override(&c.MaxHeld, o.MaxHeld)
	override(&s.SnapshotEvery, o.SnapshotEvery)
	c.Capacity = cmp.Or(c.Capacity, engine.DefaultCapacity)
	s.Keyed = s.Keyed || c.IdleTimeout > 0 || c.MaxKeys > 0 || c.MaxHeld > 0
	switch {
	case c.AdaptLate != 0 && c.MaxWait == 0:
		return errors.New("--adapt-late needs --max-wait as its ceiling")
	case c.AdaptLate != 0 && slices.ContainsFunc(s.Changes, func(change Change) bool { return change.MaxWait == 0 }):
		return errors.New("--adapt-late needs a ceiling, so no change may set `max_wait` to 0")
	case c.Join && o.First != nil:
		return errors.New("--join is for an unknown first position, so it excludes --first")
	case c.Strict && (c.Join || c.MaxJump != 0 || c.MaxBack != 0 || c.AdaptLate != 0):
		return errors.New("--strict never gives up on a gap, so it excludes --join, --max-jump, --max-back and --adapt-late")
	}
	return nil
}

func override[T any](field, with *T) {
	if with != nil {
		*field = *with
	}
}
