// Package scenarios opens workloads, simulated or recorded, and replays them
// through the engine in virtual time.
package scenarios

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/scenarios/internal/trace"
)

// Command is one message as the receiver sees it.
type Command struct {
	Pos             uint64
	Origin, Arrival engine.Time
	Payload         uint64 // tells copies of one position apart
}

// Value is what carries a command's payload through an engine, in its first
// word: 8 bytes to 1 KiB.
type Value interface {
	[1]uint64 | [2]uint64 | [4]uint64 | [8]uint64 | [16]uint64 | [32]uint64 | [64]uint64 | [128]uint64
}

// Source is a stream of commands, with the settings to run it under.
// [Open] makes one, and so can a program with a workload of its own.
type Source struct {
	Name        string
	Description string
	Config      engine.Config
	// Commands yields the same commands each time, in order of arrival.
	Commands iter.Seq[Command]
	// Notes say how a trace was read.
	Notes []string
}

// Options change what a source says of itself. Zero values change nothing.
// Errors call them by the flags of the reseq command.
type Options struct {
	// The engine's settings.
	Capacity *int
	MaxWait  *time.Duration
	First    *uint64
	Strict   *bool

	// For a scenario; they hold in all its phases. A trace is cut short at
	// Messages, and Period spaces its rows if it has no times.
	Messages *int64
	Period   *time.Duration
	Noise    *time.Duration
	Loss     *Share
	Seed     *uint64

	// For a trace: its columns, the unit of its times, and "." or ",".
	Position, Arrival, Origin string
	TimeUnit, DecimalMark     string
}

// Open opens a built-in scenario by name, a scenario file (*.toml), a trace
// file, or, for "-", a trace on standard input.
func Open(name string, options Options) (*Source, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	source, err := open(name, options)
	if name == "-" {
		name = "stdin"
	}
	name = printable(name)
	if err != nil {
		return nil, inFile(name, err)
	}
	source.Name = name
	override(&source.Config.Capacity, options.Capacity)
	override(&source.Config.MaxWait, options.MaxWait)
	override(&source.Config.First, options.First)
	override(&source.Config.Strict, options.Strict)
	if source.Config.Capacity == 0 {
		source.Config.Capacity = engine.DefaultCapacity
	}
	return source, source.Config.Validate()
}

func open(name string, options Options) (*Source, error) {
	if name == "-" {
		return openTrace(os.Stdin, options)
	}
	if text, ok := File(name); ok {
		return openScenario(strings.NewReader(text), options)
	}
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("no such file or built-in scenario; `reseq scenarios` lists those")
	}
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it is only read
	if strings.EqualFold(filepath.Ext(name), ".toml") {
		return openScenario(file, options)
	}
	return openTrace(file, options)
}

func openTrace(r io.Reader, o Options) (*Source, error) {
	format := trace.Options{Position: o.Position, Arrival: o.Arrival, Origin: o.Origin, TimeUnit: o.TimeUnit, DecimalMark: o.DecimalMark}
	override(&format.Period, o.Period)
	recorded, err := trace.Read(r, format)
	if err != nil {
		return nil, err
	}
	if o.Noise != nil || o.Loss != nil || o.Seed != nil {
		recorded.Notes = append(recorded.Notes, "--noise, --loss and --seed do not change a trace")
	}
	rows := int64(math.MaxInt64)
	override(&rows, o.Messages)
	commands := func(yield func(Command) bool) {
		var n int64
		for row := range recorded.Rows() {
			if n++; !yield(Command{row.Pos, row.Origin, row.Arrival, uint64(n)}) || n == rows {
				return
			}
		}
	}
	return &Source{Config: engine.Config{First: recorded.Lowest(rows)}, Commands: commands, Notes: recorded.Notes}, nil
}

func (o Options) validate() error {
	switch {
	case o.Capacity != nil && *o.Capacity < 1:
		return errors.New("--capacity must be at least 1")
	case o.MaxWait != nil && *o.MaxWait < 0:
		return errors.New("--max-wait must not be negative")
	case o.Messages != nil && *o.Messages < 1:
		return errors.New("--messages must be at least 1")
	case o.Period != nil && *o.Period <= 0:
		return errors.New("--period must be more than 0")
	case o.Noise != nil && *o.Noise < 0:
		return errors.New("--noise must not be negative")
	case o.Loss != nil && !o.Loss.valid():
		return errors.New("--loss must be from 0% to 100%")
	}
	return nil
}

func override[T any](field, with *T) {
	if with != nil {
		*field = *with
	}
}

// inFile puts err in the form file:line: cause.
func inFile(name string, err error) error {
	if atLine, ok := errors.AsType[*trace.LineError](err); ok {
		return fmt.Errorf("%s:%d: %w", name, atLine.Line, atLine.Err)
	}
	if ofPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = ofPath.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// printable keeps a user's text from acting on a terminal or breaking a line.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}
