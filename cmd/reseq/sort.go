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
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/reseq/reseq/cmd/reseq/internal/format"
	"github.com/reseq/reseq/cmd/reseq/internal/sort"
	"github.com/reseq/reseq/internal/printable"
	"github.com/reseq/reseq/internal/setting"
	"github.com/reseq/reseq/trace"
)

type sortCommand struct {
	Files []string `arg:"" optional:"" name:"file" help:"Tables, JSON Lines or text logs, gzipped or not; - or none for standard input."`

	Late string   `enum:"write,drop" default:"write" help:"What becomes of a line that comes too late for its place: write it at once, or drop it."`
	Rows rowFlags `embed:""`
}

// sortDefaults say what holds where a setting is not given, if that is not plain.
var sortDefaults = map[string]string{
	"max-wait":    "while any input is a pipe, 1s more than --lateness, or 1s",
	"capacity":    "50,000, or 1,000,000 with --lateness; a long line counts once for each 256 bytes",
	"lateness":    "as far as --capacity and --max-wait allow",
	"max-ahead":   "off",
	"first":       "the lowest that has come when a gap would be given up",
	"max-jump":    "off",
	"max-bytes":   "256 for each of --capacity",
	"epoch-grace": "the max wait; in files, always",
	"max-keys":    "100,000",
	"max-held":    "--capacity",
}

// sortGroupOf puts a setting that only one kind of order has among the flags that choose that kind.
func sortGroupOf(s setting.Setting) string {
	switch {
	case s.Scope == setting.Sorter:
		return groupByTime
	case s.Scope&setting.Sorter == 0:
		return groupByPosition
	}
	return ""
}

func (c *sortCommand) Run(parsed *kong.Context) error {
	options, err := c.options(parsed)
	if err != nil {
		return err
	}
	inputs, err := sortInputs(c.Files)
	if err != nil {
		return err
	}
	debug.SetGCPercent(60) // nearly all garbage is text, which is cheap to collect
	ctx, status := untilSignal()
	err = sort.Run(ctx, inputs, options, os.Stdout, func(note string) { fmt.Fprintln(os.Stderr, format.Line(note)) })
	if errors.Is(err, sort.ErrInterrupted) {
		if err.Error() != sort.ErrInterrupted.Error() { // something failed before that
			warn(err.Error())
		}
		os.Exit(<-status)
	}
	return err
}

func (c *sortCommand) options(parsed *kong.Context) (o sort.Options, err error) {
	given := givenSettings(parsed)
	var v setting.Values
	if err := given.Apply(&v); err != nil {
		return o, err
	}
	o = sort.Options{Reading: c.Rows.reading(), DropsLate: c.Late == "drop", Capacity: v.Capacity, IdleTimeout: v.IdleTimeout, MaxAhead: v.MaxAhead, Engine: v.KeyedConfig}
	o.Reading.Wrap = v.Wrap
	if given.Has("max-wait") {
		o.MaxWait = new(v.MaxWait)
	} else {
		v.MaxWait = time.Second // for the check: there is a default
	}
	if given.Has("lateness") {
		o.Lateness = new(v.Lateness)
	}
	if given.Has("first") {
		o.First = new(v.First)
	}
	switch o.Reading.By, err = sortOrder(parsed); {
	case err != nil:
		return o, err
	case max(v.Capacity, v.MaxHeld) > 1<<30:
		return o, errors.New("--capacity and --max-held must be at most 1,073,741,824")
	case v.Strict && o.First == nil:
		return o, errors.New("--strict never gives up on a gap, so it needs --first")
	}
	return o, cmp.Or(o.Reading.Validate(), given.Check(&v))
}

func sortOrder(parsed *kong.Context) (trace.Order, error) {
	given := map[string]string{}
	for _, step := range parsed.Path {
		if step.Flag != nil && step.Flag.Name == "time-unit" {
			given[groupByTime] = step.Flag.Name
		} else if step.Flag != nil && step.Flag.Group != nil {
			given[step.Flag.Group.Key] = step.Flag.Name
		}
	}
	switch ofTime, ofPosition := given[groupByTime], given[groupByPosition]; {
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

func sortInputs(names []string) (inputs []sort.Input, err error) {
	if len(names) == 0 {
		names = []string{"-"}
	}
	for i, name := range names {
		input := sort.Input{Name: printable.Text(name), Open: func() (io.ReadCloser, error) { return os.Open(name) }, Written: time.Now()}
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
