package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/reseq/reseq/internal/printable"
)

// openEvents opens the file of --events, unless that would destroy an input or mix with the output.
func openEvents(name string, inputs []string) (*os.File, error) {
	shown := printable.Text(name)
	if name == "-" {
		return nil, errors.New("--events takes a file, such as /dev/stderr; standard output has the lines")
	}
	if events, err := os.Stat(name); err == nil && events.Mode()&os.ModeCharDevice == 0 {
		isEvents := func(info os.FileInfo, err error) bool { return err == nil && os.SameFile(info, events) }
		for _, input := range inputs {
			if isEvents(statInput(input)) {
				return nil, fmt.Errorf("--events %s is also an input", shown)
			}
		}
		switch {
		case isEvents(os.Stderr.Stat()):
			return os.Stderr, nil
		case isEvents(os.Stdout.Stat()):
			return nil, fmt.Errorf("--events %s is also the output", shown)
		}
		// Opened anew, a file would lose its place, and a socket would be refused.
		if number, isOpen := strings.CutPrefix(name, "/dev/fd/"); isOpen {
			if descriptor, err := strconv.ParseUint(number, 10, 31); err == nil {
				return os.NewFile(uintptr(descriptor), name), nil
			}
		}
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666) //nolint:gosec // as a shell would make it
	if err != nil {
		return nil, fmt.Errorf("--events %s: %w", shown, errors.Unwrap(err))
	}
	return file, nil
}
