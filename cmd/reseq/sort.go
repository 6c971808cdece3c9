package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/reseq/reseq/cmd/reseq/internal/format"
	"github.com/reseq/reseq/cmd/reseq/internal/sort"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/scenarios"
	"github.com/reseq/reseq/trace"
)

// The flags of these groups settle what the order is by.
const sortByTime, sortByPosition = "By time", "By position"

type sortCommand struct {
	Files []string `arg:"" optional:"" name:"file" help:"Tables, JSON Lines or text logs, gzipped or not; - or none for standard input."`

	Late        string         `enum:"write,drop" default:"write" help:"What becomes of a line that comes too late for its place: write it at once, or drop it."`
	MaxWait     *time.Duration `placeholder:"1s" help:"Longest that a line is held while any input is a pipe; 0 for no limit (default: 1s more than --lateness, or 1s)."`
	Capacity    int            `placeholder:"N" help:"Most lines held at once; a long one counts once for each 256 bytes (default: 50,000, or 1,000,000 with --lateness)."`
	IdleTimeout time.Duration  `placeholder:"1m" help:"Stop waiting for a pipe or a source, and forget a key, that has been silent for this long."`
	DecimalMark string         `placeholder:"MARK" help:"\".\" or \",\", where a number such as 1,234 leaves it in doubt."`

	Time     string         `group:"By time" placeholder:"COL" help:"Column of times (default, if there are no positions: event_time, timestamp, ts, …, or the start of each line)."`
	Lateness *time.Duration `group:"By time" placeholder:"2s" help:"How far a line may be behind the latest time (default: as far as --capacity and --max-wait allow)."`
	MaxAhead time.Duration  `group:"By time" placeholder:"1h" help:"Treat a single time that jumps further ahead than this as stray, so that it makes no others late (default: off)."`
	Source   string         `group:"By time" placeholder:"COL" help:"Column of hosts or sensors; the lateness is measured from the one that is furthest behind."`
	TimeUnit string         `group:"By time" placeholder:"ms" help:"Unit of the times, where neither their name nor their size gives one: s, ms, us or ns."`

	Position   string          `group:"By position" placeholder:"COL" help:"Column of positions (default: position, seq, sequence, …)."`
	Key        []string        `group:"By position" sep:"none" placeholder:"COL" help:"Column of keys; each has an order of its own. Repeat it for a key of several columns (default: key; none for no keys)."`
	Epoch      string          `group:"By position" placeholder:"COL" help:"Column that changes when a key's numbering starts again."`
	Count      string          `group:"By position" xor:"ranges" placeholder:"COL" help:"Column of how many positions each row covers; 0 is a heartbeat."`
	Last       string          `group:"By position" xor:"ranges" placeholder:"COL" help:"Column of the last position that each row covers."`
	Order      []string        `group:"By position" placeholder:"created,paid" help:"The statuses that stand for the positions, in their order."`
	First      *uint64         `group:"By position" placeholder:"N" help:"First position (default: the lowest that has come when a gap would be given up)."`
	Wrap       int             `group:"By position" placeholder:"BITS" help:"Positions are a counter of 8 to 32 bits that wraps around."`
	MaxJump    uint64          `group:"By position" placeholder:"N" help:"A position that jumps further than this may be wild, or begin a restart (default: off)."`
	MaxBack    uint64          `group:"By position" placeholder:"N" help:"Like --max-jump, for jumps back only."`
	Strict     bool            `group:"By position" help:"Never skip before the end: what does not fit is late. It needs --first, and has no --max-wait unless given."`
	AdaptLate  scenarios.Share `group:"By position" placeholder:"0.5%" help:"Learn the shortest wait, up to --max-wait, that makes this share late."`
	MaxBytes   int             `group:"By position" placeholder:"N" help:"Most bytes held for a key (default: 256 for each of --capacity)."`
	EpochGrace time.Duration   `group:"By position" placeholder:"5s" help:"Take the previous epoch as late for this long (default: the max wait; in files, always)."`
	MaxKeys    int             `group:"By position" placeholder:"N" help:"Most keys kept; beyond that, the one that has been silent longest is removed (default: 100,000)."`
	MaxHeld    int             `group:"By position" placeholder:"N" help:"Most lines held over all keys (default: --capacity)."`
}

func (c *sortCommand) Run(parsed *kong.Context) error {
	by, err := sortOrder(parsed)
	if err = cmp.Or(err, c.check()); err != nil {
		return err
	}
	inputs, err := sortInputs(c.Files)
	if err != nil {
		return err
	}
	debug.SetGCPercent(60) // nearly all garbage is text, which is cheap to collect
	ctx, status := untilSignal()
	err = sort.Run(ctx, inputs, sort.Options{
		Reading: c.reading(by), DropsLate: c.Late == "drop", Capacity: c.Capacity, MaxWait: c.MaxWait, IdleTimeout: c.IdleTimeout,
		Lateness: c.Lateness, MaxAhead: c.MaxAhead, First: c.First,
		Engine: engine.KeyedConfig{
			Config:     engine.Config{Strict: c.Strict, MaxJump: c.MaxJump, MaxBack: c.MaxBack, MaxBytes: c.MaxBytes, AdaptLate: float64(c.AdaptLate)},
			EpochGrace: c.EpochGrace, MaxKeys: c.MaxKeys, MaxHeld: c.MaxHeld,
		},
	}, os.Stdout, func(note string) { fmt.Fprintln(os.Stderr, format.Line(note)) })
	if errors.Is(err, sort.ErrInterrupted) {
		if err.Error() != sort.ErrInterrupted.Error() { // something failed before that
			warn(err.Error())
		}
		os.Exit(<-status)
	}
	return err
}

func (c *sortCommand) reading(by trace.Order) trace.Options {
	return trace.Options{
		Columns: trace.Columns{Time: c.Time, Source: c.Source, Position: c.Position, Keys: c.Key, Epoch: c.Epoch, Count: c.Count, Last: c.Last},
		By:      by, TimeUnit: c.TimeUnit, DecimalMark: c.DecimalMark, Statuses: c.Order, Wrap: c.Wrap,
	}
}

func sortOrder(parsed *kong.Context) (trace.Order, error) {
	given := map[string]string{}
	for _, step := range parsed.Path {
		if step.Flag != nil && step.Flag.Group != nil {
			given[step.Flag.Group.Key] = step.Flag.Name
		}
	}
	switch ofTime, ofPosition := given[sortByTime], given[sortByPosition]; {
	case ofTime != "" && ofPosition == "key":
		return 0, fmt.Errorf("--%s is for an order by time, which is one for all lines; in place of --key, name hosts or sensors with --source", ofTime)
	case ofTime != "" && ofPosition != "":
		return 0, fmt.Errorf("--%s is for an order by time, and --%s for one by position; give flags of one kind", ofTime, ofPosition)
	case ofTime != "":
		return trace.ByTime, nil
	case ofPosition != "":
		return trace.ByPosition, nil
	}
	return trace.Either, nil
}

func (c *sortCommand) check() error {
	for i, status := range c.Order {
		c.Order[i] = strings.TrimSpace(status)
	}
	for _, flag := range []struct {
		name       string
		isNegative bool
	}{
		{"max-wait", c.MaxWait != nil && *c.MaxWait < 0}, {"lateness", c.Lateness != nil && *c.Lateness < 0},
		{"idle-timeout", c.IdleTimeout < 0}, {"max-ahead", c.MaxAhead < 0}, {"epoch-grace", c.EpochGrace < 0},
		{"capacity", c.Capacity < 0}, {"max-bytes", c.MaxBytes < 0}, {"max-keys", c.MaxKeys < 0}, {"max-held", c.MaxHeld < 0},
	} {
		if flag.isNegative {
			return fmt.Errorf("--%s must not be negative", flag.name)
		}
	}
	switch {
	case max(c.Capacity, c.MaxHeld) > 1<<30:
		return errors.New("--capacity and --max-held must be at most 1,073,741,824")
	case c.Wrap != 0 && (c.Wrap < 8 || c.Wrap > 32):
		return errors.New("--wrap takes the bits of the counter, from 8 to 32")
	case c.Wrap != 0 && c.First != nil && *c.First>>c.Wrap != 0:
		return fmt.Errorf("--first %d does not fit the %d bits of --wrap", *c.First, c.Wrap)
	case c.Strict && (c.First == nil || c.MaxJump != 0 || c.MaxBack != 0 || c.AdaptLate != 0):
		return errors.New("--strict never gives up on a gap, so it needs --first, and excludes --max-jump, --max-back and --adapt-late")
	case c.AdaptLate != 0 && c.MaxWait != nil && *c.MaxWait == 0:
		return errors.New("--adapt-late needs --max-wait as its ceiling")
	}
	return extra.CheckRanges(c.First, float64(c.AdaptLate), c.MaxKeys)
}

func sortInputs(names []string) (inputs []sort.Input, err error) {
	if len(names) == 0 {
		names = []string{"-"}
	}
	for i, name := range names {
		input := sort.Input{Name: format.Text(name), Open: func() (io.ReadCloser, error) { return os.Open(name) }, Written: time.Now()}
		var info fs.FileInfo
		switch {
		case name != "-":
			info, err = os.Stat(name)
		case slices.Contains(names[:i], "-"):
			return nil, errors.New("standard input cannot be read twice")
		default:
			input.Name, input.Open = "stdin", func() (io.ReadCloser, error) { return os.Stdin, nil }
			info, err = os.Stdin.Stat()
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", input.Name, errors.Unwrap(err))
		}
		input.IsLive = !info.Mode().IsRegular() && !info.IsDir()
		if !input.IsLive {
			input.Written = info.ModTime()
		}
		if output, err := os.Stdout.Stat(); err == nil && !input.IsLive && os.SameFile(info, output) {
			return nil, fmt.Errorf("%s is also the output", input.Name)
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

// untilSignal returns a context that Ctrl-C or SIGTERM ends, and then the status to exit with. A second one ends the process.
func untilSignal() (context.Context, <-chan int) {
	signals, status := make(chan os.Signal, 2), make(chan int, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		code := 128 + int(syscall.SIGINT)
		if <-signals == syscall.SIGTERM {
			code = 128 + int(syscall.SIGTERM)
		}
		signal.Ignore(syscall.SIGPIPE) // Ctrl-C may also have ended the program that reads the output; a write must then report the loss
		status <- code
		cancel()
		<-signals
		fmt.Fprintln(os.Stderr, "reseq: interrupted again; the lines that were still held are not written")
		os.Exit(code)
	}()
	return ctx, status
}
