package sort

import (
	"io"
	"time"

	"github.com/reseq/reseq/internal/setting"
	"github.com/reseq/reseq/trace"
)

// Options are the command's flags. Zero values stand for the defaults.
type Options struct {
	// Reading has neither Zone nor Year, as each Input has its own.
	Reading trace.Options
	// Settings has the values of those in Given, which tells a zero that was given from a default.
	Settings setting.Values
	Given    setting.Given

	DropsLate bool
	// AllowsDisorder says that a stream may write lines out of order without ErrOutOfOrder.
	AllowsDisorder bool
	Unique         bool      // repeats of a position are dropped
	Label          bool      // each line is written after the name of its file
	Follow         bool      // files are read as they grow
	Events         io.Writer // takes the skips, drops and late lines, unless it is nil

	waitForSilent time.Duration // how long a stream waits for a silent input; 0 is for ever
}

// Streams reports whether lines are to be written while the inputs are still read.
func (o *Options) Streams() bool {
	return o.Follow || o.Given.Has("lateness") || o.Given.Has("max-wait")
}
