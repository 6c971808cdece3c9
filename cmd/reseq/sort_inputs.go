package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reseq/reseq/cmd/reseq/internal/sort"
	"github.com/reseq/reseq/internal/printable"
	"github.com/reseq/reseq/trace"
)

func (c *sortCommand) inputs() (inputs []sort.Input, err error) {
	names := c.Files
	zones, err := forEachInput("--zone", c.Zone, names, parseZone)
	if err != nil {
		return nil, err
	}
	years, err := forEachInput("--year", c.Year, names, parseYear)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		if name == "-" && slices.Contains(names[:i], "-") {
			return nil, errors.New("standard input cannot be read twice")
		}
		input, err := sortInput(name, c.Follow)
		if err != nil {
			return nil, err
		}
		input.Zone, input.Year = zones[i], years[i]
		inputs = append(inputs, input)
	}
	return inputs, nil
}

func statInput(name string) (os.FileInfo, error) {
	if name == "-" {
		return os.Stdin.Stat()
	}
	return os.Stat(name)
}

func sortInput(name string, follows bool) (sort.Input, error) {
	input := sort.Input{Name: printable.Text(name), Open: func() (io.ReadCloser, error) { return os.Open(name) }, Written: time.Now()}
	if name == "-" {
		input.Name, input.Open = "stdin", func() (io.ReadCloser, error) { return os.Stdin, nil }
	}
	info, err := statInput(name)
	if err != nil {
		return input, fmt.Errorf("%s: %w", input.Name, errors.Unwrap(err))
	}
	if input.IsLive = !info.Mode().IsRegular() && !info.IsDir(); input.IsLive {
		return input, nil
	}
	if output, err := os.Stdout.Stat(); err == nil && os.SameFile(info, output) {
		return input, fmt.Errorf("%s is also the output", input.Name)
	}
	input.Written = info.ModTime()
	switch {
	case name == "-": // a file may be opened several times
		start, err := os.Stdin.Seek(0, io.SeekCurrent)
		input.Open = func() (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(os.Stdin, start, math.MaxInt64-start)), err
		}
	case follows && !isCompressed(name): // an archive does not grow
		input.IsLive, input.Followed = true, name
	}
	return input, nil
}

func isCompressed(name string) bool {
	file, err := os.Open(name)
	if err != nil { // it fails again when it is read
		return false
	}
	defer file.Close() //nolint:errcheck // it is only read
	return trace.IsCompressed(file)
}

// forEachInput reads the values of a flag, each VALUE or FILE=VALUE. One for a file wins over one for all.
func forEachInput[T comparable](flag string, values, names []string, parse func(string) (T, error)) ([]T, error) {
	const all = ""
	given := map[string]T{}
	for _, text := range values {
		file := all
		if i := strings.LastIndexByte(text, '='); i >= 0 {
			file, text = filepath.Clean(text[:i]), text[i+1:]
			if !slices.ContainsFunc(names, func(name string) bool { return filepath.Clean(name) == file }) {
				return nil, fmt.Errorf("%s names %q, which is not among the inputs; standard input is -", flag, file)
			}
		}
		value, err := parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		if _, isRepeated := given[file]; isRepeated {
			return nil, fmt.Errorf("%s is given twice for the same input; for one of several, write %[1]s FILE=%s", flag, text)
		}
		given[file] = value
	}
	each := make([]T, len(names))
	for i, name := range names {
		each[i] = cmp.Or(given[filepath.Clean(name)], given[all])
	}
	return each, nil
}

func parseZone(text string) (*time.Location, error) {
	var z zone
	err := z.UnmarshalText([]byte(text))
	return z.Location, err
}

func parseYear(text string) (int, error) {
	year, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a year such as 2024", text)
	}
	return year, trace.Options{Year: year}.Validate()
}
