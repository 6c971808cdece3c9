package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/alecthomas/kong"

	"github.com/reseq/reseq/cmd/reseq/internal/format"
	"github.com/reseq/reseq/internal/bytime"
	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/scenarios"
)

type sourceFlags struct {
	optionFlags
	extraFlags
}

// extraFlags converts to extra.Options. New flags go here.
type extraFlags struct {
	MaxBack *uint64 `group:"Settings" placeholder:"N" help:"The sender may start again from any position more than this far back (default: --max-jump, or else only from 0)."`

	Keys []string `group:"Trace columns" name:"key" sep:"none" placeholder:"COL" help:"Column of keys; each has an order of its own. Repeat it for a key of several columns (default: key; none for no keys)."`

	Count string `group:"Trace columns" placeholder:"COL" help:"Column of how many positions each row covers. A row with 0 is a heartbeat, whose position is the sender's next."`
	Last  string `group:"Trace columns" placeholder:"COL" help:"Column of the last position that each row covers, in place of --count."`

	RowOrder string `group:"Trace columns" placeholder:"file|time" help:"Whether the rows came in the order of the file, or of their arrival times (default: what the file suggests)."`

	Time     string         `group:"Order by event time" placeholder:"COL" help:"Column of the times to order by, in place of positions. In a scenario it is origin."`
	Source   string         `group:"Order by event time" placeholder:"COL" help:"Column of sources; the watermark follows the slowest (default: source; none to take all as one)."`
	Lateness *time.Duration `group:"Order by event time" placeholder:"2s" help:"How far the watermark stays behind the highest time (default: the scenario's, or 0)."`
	MaxAhead *time.Duration `group:"Order by event time" placeholder:"1h" help:"Set aside a time that is this far above all others, until three such times confirm it (default: 100 times the lateness, and at least 1m). For inspect, how far from its neighbours a time must be to count as wild."`

	MaxArrivals int64 `kong:"-"`
}

// optionFlags converts to scenarios.Options, so the compiler keeps the two alike.
type optionFlags struct {
	Capacity      *int             `group:"Settings" placeholder:"N" help:"Most messages held at once (default: the scenario's, or 4096; by event time, 2^20)."`
	MaxWait       *time.Duration   `group:"Settings" placeholder:"400ms" help:"Longest that a message is held; 0 for no limit (default: the scenario's, or no limit)."`
	AdaptLate     *scenarios.Share `group:"Settings" placeholder:"0.5%" help:"Learn the shortest wait, up to --max-wait, that drops this share as late."`
	MaxBytes      *int             `group:"Settings" placeholder:"N" help:"Most bytes held at once."`
	First         *uint64          `group:"Settings" placeholder:"N" help:"First position (default: each stream's lowest)."`
	Join          *bool            `group:"Settings" help:"The first position is unknown: hold everything until a gap would be given up."`
	Strict        *bool            `group:"Settings" help:"Never skip: drop what does not fit or has waited too long."`
	MaxJump       *uint64          `group:"Settings" placeholder:"N" help:"A position that jumps further than this may be wild, or begin a restart (default: as many as may be held, and at least 1,024; for inspect, 10)."`
	Wrap          *int             `group:"Settings" placeholder:"BITS" help:"Positions are a counter of 8 to 32 bits that wraps around."`
	SnapshotEvery *time.Duration   `group:"Settings" placeholder:"10s" help:"At this interval, take a snapshot and continue from it in a new engine."`

	IdleTimeout *time.Duration `group:"Settings for keys" placeholder:"1h" help:"Remove a key that has been silent for this long. By event time, stop waiting for such a source."`
	EpochGrace  *time.Duration `group:"Settings for keys" placeholder:"5s" help:"Drop the previous epoch as stale for this long (default: the max wait, if there is one)."`
	MaxKeys     *int           `group:"Settings for keys" placeholder:"N" help:"Most keys kept; beyond that, the one that has been silent longest is removed."`
	MaxHeld     *int           `group:"Settings for keys" placeholder:"N" help:"Most messages held over all keys (default: 1,048,576). For tune and report it is part of the objective."`

	Messages *int64           `group:"Scenario overrides" placeholder:"N" help:"Messages to simulate, or to use of a trace. Heartbeats do not count."`
	Period   *time.Duration   `group:"Scenario overrides" placeholder:"1ms" help:"Time between two messages, or two rows of a trace with no times."`
	Noise    *time.Duration   `group:"Scenario overrides" placeholder:"50ms" help:"Spread of the network's delay."`
	Loss     *scenarios.Share `group:"Scenario overrides" placeholder:"1%" help:"Share of messages that are lost."`
	Seed     *uint64          `group:"Scenario overrides" placeholder:"N" help:"Seed of the generator."`

	Position    string   `group:"Trace columns" placeholder:"COL" help:"Column of positions (default: position, seq, sequence, …)."`
	Arrival     string   `group:"Trace columns" placeholder:"COL" help:"Column of arrival times (default: arrival_ms, timestamp, …)."`
	Origin      string   `group:"Trace columns" placeholder:"COL" help:"Column of sending times, for inspect (default: origin_ms, if present)."`
	Key         string   `kong:"-"` // see extraFlags.Keys
	Epoch       string   `group:"Trace columns" placeholder:"COL" help:"Column that changes when a key's numbering starts again."`
	Size        string   `group:"Trace columns" placeholder:"COL" help:"Column of sizes in bytes, for --max-bytes."`
	Partition   string   `group:"Trace columns" placeholder:"COL" help:"Column of partitions, for inspect (default: partition, if present)."`
	Worker      string   `group:"Trace columns" placeholder:"COL" help:"Column of the consumers or threads that handled each message, for inspect (default: worker, if present)."`
	Order       []string `group:"Trace columns" placeholder:"created,paid" help:"The statuses that stand for the positions, in their order."`
	TimeUnit    string   `group:"Trace columns" placeholder:"ms" help:"Unit of the times, where a column's name gives no unit: s, ms, us or ns."`
	DecimalMark string   `group:"Trace columns" placeholder:"MARK" help:"\".\" or \",\", where a number such as 1,234 leaves it in doubt."`
}

// AfterApply sets how many simulated messages the command can hold, so that more are refused before they are made.
func (f *sourceFlags) AfterApply(ctx *kong.Context) error { //nolint:unparam // a hook of kong
	const tuned, held = 20_000_000, 100_000_000
	switch command := ctx.Selected().Name; {
	case command == "tune" || command == "report" && f.Messages != nil:
		f.MaxArrivals = tuned
	case command != "replay":
		f.MaxArrivals = held
	}
	return nil
}

func (f sourceFlags) open(name string) (*scenarios.Source, error) {
	if isStdout(name) {
		return nil, fmt.Errorf("%s is also the output", name)
	}
	// A trace holds no pointers, so collecting often costs little, and saves memory.
	defer debug.SetGCPercent(debug.SetGCPercent(20))
	source, err := extra.Open[scenarios.Source](name, scenarios.Options(f.optionFlags), extra.Options(f.extraFlags))
	if err != nil {
		return nil, err
	}
	if bytime.LacksArrivals(source) && f.Period == nil {
		bytime.SteadyClock(source)
	}
	for _, note := range source.Notes {
		fmt.Fprintf(os.Stderr, "%s: %s\n", source.Name, format.Line(note))
	}
	return source, nil
}

// refuseByTime names a flag of one command that is for the order by position.
func refuseByTime(source *scenarios.Source, flag string, isGiven bool) error {
	if isGiven && bytime.Is(source) {
		return fmt.Errorf("%s: %w", source.Name, extra.OnlyByPosition(flag))
	}
	return nil
}

// openAll opens them all first, so that a bad one is refused at once.
func (f sourceFlags) openAll(names []string) (sources []*scenarios.Source, err error) {
	for _, name := range names {
		source, err := f.open(name)
		if err != nil {
			return nil, err
		}
		if sources = append(sources, source); bytime.Is(source) != bytime.Is(sources[0]) {
			return nil, fmt.Errorf("of %s and %s, one is ordered by event time and one by position; take them one at a time", sources[0].Name, source.Name)
		}
	}
	return sources, nil
}
