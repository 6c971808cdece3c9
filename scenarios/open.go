package scenarios

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/reseq/reseq/internal/printable"
	"github.com/reseq/reseq/trace"
)

// opener makes a source from a file that has been read.
type opener func(Options) (*Source, error)

// Open opens a built-in scenario by name, a scenario file (*.toml), a trace
// file, or, for "-", a trace on standard input.
func Open(name string, options Options) (*Source, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	open, err := read(name, options)
	if name == "-" {
		name = "stdin"
	}
	name = printable.Text(name)
	if err != nil {
		return nil, inFile(name, err)
	}
	return openWith(name, options, open)
}

func openWith(name string, options Options, open opener) (*Source, error) {
	source, err := open(options)
	if err != nil {
		return nil, inFile(name, err)
	}
	source.Name = name
	source.options, source.reopen = options, open
	return source, source.Config.Validate()
}

func read(name string, options Options) (opener, error) {
	if name == "-" {
		return readTrace(os.Stdin, options)
	}
	if text, ok := File(name); ok {
		return readScenario(strings.NewReader(text))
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
		return readScenario(file)
	}
	return readTrace(file, options)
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
