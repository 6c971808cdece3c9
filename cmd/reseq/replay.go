package main

import (
	"errors"
	"os"
	"slices"

	"github.com/reseq/reseq/bench"
	"github.com/reseq/reseq/internal/format"
	"github.com/reseq/reseq/internal/replay"
	"github.com/reseq/reseq/scenarios"
)

type replayCommand struct {
	Source     string      `arg:"" help:"${source}"`
	Buffer     string      `group:"Settings" enum:"ring,btree,slice" default:"ring" help:"ring, btree or slice; all give the same events."`
	Flags      sourceFlags `embed:""`
	JSON       bool        `xor:"output" help:"Print the summary as JSON."`
	Events     bool        `xor:"output" help:"Print every event as CSV, in place of the summary."`
	MetricsCSV string      `name:"metrics-csv" placeholder:"FILE" help:"Also write a CSV row for each virtual second."`
}

// sink is a file that a replay's events go to.
type sink interface {
	Observe(scenarios.Event) error
	Finish() error
}

func (c *replayCommand) Run() (err error) {
	source, err := c.Flags.open(c.Source)
	if err != nil {
		return err
	}
	var sinks []sink
	if c.Events {
		sinks = append(sinks, replay.NewEvents(os.Stdout, source))
	}
	if c.MetricsCSV != "" {
		file, createErr := createOutput(c.MetricsCSV, c.Source)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		sinks = append(sinks, replay.NewMetrics(file))
	}
	result, err := c.replay(source, sinks)
	if err != nil {
		return err
	}
	warn(replay.Warning(source, result))
	switch {
	case c.Events:
		return nil
	case c.JSON:
		return format.JSON(os.Stdout, replay.Summarize(source, result))
	}
	return replay.Print(os.Stdout, source, result)
}

func (c *replayCommand) replay(source *scenarios.Source, sinks []sink) (scenarios.Result, error) {
	buffers := bench.Buffers[bench.Word]()
	buffer := buffers[slices.IndexFunc(buffers, func(b bench.Buffer[bench.Word]) bool { return b.Name == c.Buffer })]
	result, err := scenarios.Replay(source, buffer.New, func(e scenarios.Event) error {
		for _, s := range sinks {
			if err := s.Observe(e); err != nil {
				return err
			}
		}
		return nil
	})
	for _, s := range sinks {
		if finishErr := s.Finish(); err == nil {
			err = finishErr
		}
	}
	return result, err
}

// createOutput refuses to write over the source, which a slip of the hand would destroy.
func createOutput(name, source string) (*os.File, error) {
	if name == "-" {
		return nil, errors.New("name a file to write; standard output has the summary")
	}
	input, inputErr := os.Stat(source)
	if source == "-" {
		input, inputErr = os.Stdin.Stat()
	}
	if output, err := os.Stat(name); err == nil && inputErr == nil && output.Mode().IsRegular() && os.SameFile(input, output) {
		return nil, errors.New(name + " is the source; choose another file to write")
	}
	return os.Create(name)
}
