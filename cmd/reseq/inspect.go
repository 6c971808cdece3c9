package main

import (
	"fmt"
	"io"
	"os"

	"github.com/reseq/reseq/internal/bytime"
	"github.com/reseq/reseq/internal/format"
	"github.com/reseq/reseq/internal/inspect"
	"github.com/reseq/reseq/scenarios"
)

type inspectCommand struct {
	Source string      `arg:"" help:"${source}"`
	Flags  sourceFlags `embed:""`
	JSON   bool        `help:"Print the findings as JSON."`
	Check  bool        `help:"Exit with status 1 if anything was lost, repeated, reordered or restarted unannounced, or if a cause is named. By event time: if a time is out of order or wild."`
}

func (c *inspectCommand) Run() error {
	source, err := c.Flags.open(c.Source)
	if err != nil {
		return err
	}
	if bytime.Is(source) {
		return inspectWith(inspect.RunByTime, c, source)
	}
	return inspectWith(inspect.Run, c, source)
}

type findings interface {
	Print(io.Writer) error
	IsFaulty() bool
}

func inspectWith[F findings](run func(*scenarios.Source) (F, error), c *inspectCommand, source *scenarios.Source) error {
	found, err := run(source)
	if err != nil {
		return err
	}
	if c.JSON {
		err = format.JSON(os.Stdout, found)
	} else {
		err = found.Print(os.Stdout)
	}
	if err == nil && c.Check && found.IsFaulty() {
		return fmt.Errorf("%w: %s does not keep its order", scenarios.ErrCheckFailed, source.Name)
	}
	return err
}
