package main

import (
	"fmt"
	"os"

	"github.com/reseq/reseq/internal/compare"
	"github.com/reseq/reseq/internal/replay"
	"github.com/reseq/reseq/scenarios"
)

const defaultMessages = 2_000_000

type compareCommand struct {
	Sources    []string    `arg:"" optional:"" name:"source" help:"${source} Default: all built-in scenarios."`
	Flags      sourceFlags `embed:""`
	ValueSize  int         `default:"8" placeholder:"BYTES" help:"Size of each value: 8 (default), 16, 32, … 1024."`
	Rounds     int         `default:"6" placeholder:"N" help:"Interleaved rounds to time (default: 6). More narrow the intervals."`
	JSON       bool        `xor:"output" help:"Print the figures and the verdict as JSON."`
	Benchfmt   bool        `xor:"output" help:"Print each round in Go's benchmark format, for benchstat."`
	Profile    string      `placeholder:"KIND" help:"Afterwards, profile each buffer: cpu, mem, block or trace."`
	ProfileDir string      `default:"profiles" placeholder:"DIR" help:"Where the profiles go (default: profiles)."`
}

func (c *compareCommand) Run() error {
	options := compare.Options{ValueSize: c.ValueSize, Rounds: c.Rounds, MinMessages: defaultMessages, KeepTrials: c.Profile != ""}
	if c.Flags.Messages != nil {
		options.MinMessages = 0
	}
	report, err := compare.NewReport(options)
	if err != nil {
		return err
	}
	if c.Profile != "" {
		if err := compare.PrepareProfile(c.Profile, c.ProfileDir); err != nil {
			return err
		}
	}
	sources, err := c.openSources()
	if err != nil {
		return err
	}
	if err := c.measure(report, sources, options); err != nil {
		return err
	}
	switch {
	case c.JSON:
		err = report.WriteJSON(os.Stdout)
	case c.Benchfmt:
		err = report.WriteBenchfmt(os.Stdout)
	default:
		err = report.PrintVerdict(os.Stdout)
	}
	if err != nil || c.Profile == "" {
		return err
	}
	files, err := report.Profile(c.Profile, c.ProfileDir)
	for _, file := range files {
		fmt.Fprintln(os.Stderr, "wrote", file)
	}
	return err
}

// openSources opens them all first, so that a bad one is refused at once.
func (c *compareCommand) openSources() (sources []*scenarios.Source, err error) {
	if len(c.Sources) == 0 {
		c.Sources = scenarios.Names()
	}
	for _, name := range c.Sources {
		source, err := c.Flags.open(name)
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func (c *compareCommand) measure(report *compare.Report, sources []*scenarios.Source, options compare.Options) error {
	forPeople := !c.JSON && !c.Benchfmt
	if forPeople {
		if err := report.Method.Print(os.Stdout); err != nil {
			return err
		}
	}
	bar := newProgress(len(sources) * (c.Rounds + 2))
	defer bar.hide()
	options.Step = func(source *scenarios.Source) { bar.step(source.Name) }
	options.Done = func(result *compare.Result) error {
		bar.hide()
		warn(replay.Warning(result.Source, result.Replay))
		warn(result.Warning())
		if forPeople {
			return result.Print(os.Stdout)
		}
		return nil
	}
	for _, source := range sources {
		if err := report.Add(source, options); err != nil {
			return err
		}
	}
	return nil
}
