package main

import (
	"fmt"
	"os"

	"github.com/reseq/reseq/internal/format"
	"github.com/reseq/reseq/internal/inspect"
	"github.com/reseq/reseq/scenarios"
)

type inspectCommand struct {
	Source string      `arg:"" help:"${source}"`
	Flags  sourceFlags `embed:""`
	JSON   bool        `help:"Print the findings as JSON."`
	Check  bool        `help:"Exit with status 1 if anything was lost, repeated, reordered or restarted unannounced, or if a cause is named."`
}

func (c *inspectCommand) Run() error {
	source, err := c.Flags.open(c.Source)
	if err != nil {
		return err
	}
	report, err := inspect.Run(source)
	if err != nil {
		return err
	}
	if c.JSON {
		err = format.JSON(os.Stdout, report)
	} else {
		err = report.Print(os.Stdout)
	}
	// A dump that is merged by time looks ordered even where a key is on several partitions.
	if err == nil && c.Check && (report.IsDisordered() || len(report.Causes) > 0) {
		return fmt.Errorf("%w: %s does not keep its order", scenarios.ErrCheckFailed, source.Name)
	}
	return err
}
