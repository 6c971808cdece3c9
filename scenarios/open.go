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
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/trace"
)

// Open opens a built-in scenario by name, a scenario file (*.toml), a trace
// file, or, for "-", a trace on standard input.
func Open(name string, options Options) (*Source, error) {
	return openWith(name, options, extra.Options{Time: extra.ByPosition})
}

func init() {
	extra.Register(openWith, func(s *Source) *extra.Timing { return &s.timing }, func(s *Source) extra.Reading { return s.reading })
}

func openWith(name string, released Options, more extra.Options) (*Source, error) {
	options := allOptions{released, more}
	if len(more.Keys) > 0 {
		options.Key = more.Keys[0]
	}
	options.Order = slices.Clone(options.Order)
	for i, status := range options.Order {
		options.Order[i] = strings.TrimSpace(status)
	}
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
	if source.Keyed {
		return source, source.Config.Validate()
	}
	return source, source.Config.Config.Validate()
}

func open(name string, options allOptions) (*Source, error) {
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

func openTrace(r io.Reader, o allOptions) (*Source, error) {
	byTime := o.isByTime(false)
	if err := o.refuseOtherOrder(byTime); err != nil {
		return nil, err
	}
	format := trace.Options{
		Columns: trace.Columns{
			Position: o.Position, Arrival: o.Arrival, Origin: o.Origin, Keys: o.extra.Keys, Epoch: o.Epoch, Size: o.Size,
			Partition: o.Partition, Worker: o.Worker, Count: o.extra.Count, Last: o.extra.Last,
		},
		Statuses: o.Order, TimeUnit: o.TimeUnit, DecimalMark: o.DecimalMark, RowOrder: o.extra.RowOrder,
	}
	if len(format.Keys) == 0 && o.Key != "" {
		format.Keys = []string{o.Key}
	}
	if byTime {
		format.Time, format.Source = o.extra.Time, o.extra.Source
	}
	override(&format.Period, o.Period)
	override(&format.Wrap, o.Wrap)
	reader, err := trace.Open(r, format)
	if err != nil {
		return nil, err
	}
	recorded, err := trace.Collect(reader)
	if err != nil {
		return nil, err
	}
	source := &Source{
		Keys: recorded.Keys, Partitions: recorded.Partitions, Workers: recorded.Workers, Notes: recorded.Notes,
		Keyed: len(recorded.Keys) > 1 || recorded.Epochs > 1, Counted: recorded.HasCounts,
		reading: extra.Reading{Columns: recorded.Columns, TimesAsPositions: recorded.TimesAsPositions, StalledShare: recorded.StalledShare},
	}
	if o.Noise != nil || o.Loss != nil || o.Seed != nil {
		source.Notes = append(source.Notes, "--noise, --loss and --seed do not change a trace")
	}
	limit := int64(math.MaxInt64)
	override(&limit, o.Messages)
	source.Messages = messagesOf(recorded, limit)
	if byTime {
		source.timing.HasArrivals = recorded.HasArrivals
		o.configureSorter(source)
		return source, nil
	}
	if err := o.configure(source); err != nil {
		return nil, err
	}
	if source.Config.MaxBytes > 0 && !recorded.HasSizes {
		return nil, errors.New("--max-bytes needs each message's size; name its column with --size")
	}
	numbering := numbering{wrap: recorded.Wrap, first: o.First}
	override(&numbering.wrap, o.Wrap)
	return source, numbering.applyToTrace(source)
}

func messagesOf(recorded *trace.Trace, limit int64) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		var n int64
		for row := range recorded.Rows() {
			if row.Count > 0 || !recorded.HasCounts {
				n++
			}
			m := Message{
				Pos: row.Pos, Origin: row.Origin, Arrival: row.Arrival, Payload: payload(n, row.Size), Count: row.Count,
				Key: row.Key, Epoch: row.Epoch, Partition: row.Partition, Worker: row.Worker,
			}
			if !recorded.HasCounts {
				m.Count = 0
			}
			if n > limit || !yield(m) {
				return
			}
		}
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
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}
