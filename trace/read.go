package trace

import (
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Reader reads the rows of one input.
type Reader struct {
	input   io.Reader
	options Options
}

// Open finds the format of an input.
func Open(r io.Reader, options Options) (*Reader, error) { return &Reader{r, options}, nil }

// Collect reads the whole recording, and puts it in order of arrival.
func Collect(r *Reader) (*Trace, error) { return Read(r.input, r.options) }

// Read reads a table, JSON Lines, the output of a known tool or a packet capture, gzipped or not.
func Read(r io.Reader, options Options) (*Trace, error) {
	input, err := unzipped(r)
	if err != nil {
		return nil, err
	}
	t := &Trace{rowOrder: options.RowOrder}
	switch start, peekErr := input.Peek(captureMagicBytes); {
	case peekErr != nil && !errors.Is(peekErr, io.EOF):
		err = peekErr
	case isCapture(start):
		err = readCapture(input, start, options, t)
	default:
		err = readText(newText(Decode(input)), options, t)
	}
	if err != nil {
		return nil, err
	}
	t.carryEpochs()
	return t, nil
}

// Decode turns the bytes of a text file into UTF-8 with no byte-order mark.
func Decode(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

func readText(input *text, options Options, into *Trace) error {
	start, _, err := input.start(maxHeaderBytes)
	switch {
	case input.err != nil && !errors.Is(input.err, io.EOF):
		return input.err
	case err != nil:
		return &LineError{1, fmt.Errorf("%w; a trace is CSV or JSON Lines, in UTF-8 or with a byte-order mark, or a pcap file, and may be gzipped", err)}
	}
	if found, hasObjects := findObjects(start, options); hasObjects {
		_, objects := found.open(input)
		return readJSON(objects, options, into)
	}
	return readTable(input, start, options, into)
}

func readTable(input *text, start string, options Options, into *Trace) error {
	heading, score := findHeader(start, options)
	if score == 0 {
		return &LineError{1, errors.New("the file is empty")}
	}
	if score < leastUsefulScore {
		if err := nearMiss(start, options); err != nil {
			return err
		}
	}
	input.take(heading.offset)
	t, err := newTable(input, heading, options)
	if err == nil {
		err = readRows(t, t.parser, into)
	}
	if err != nil {
		return err
	}
	if into.len+t.parser.ignored == 0 {
		return &LineError{heading.line, errors.New("there are no rows below the header")}
	}
	if err := t.parser.finish(into); err != nil {
		return err
	}
	into.checkOrder(t.parser.event != nil)
	return nil
}

func readJSON(objects cutter, options Options, into *Trace) error {
	j, err := newJSON(objects, options, sampledBytes, false)
	if err == nil {
		j.into = into
		err = readRows(j, j.parser, into)
	}
	if err != nil {
		return err
	}
	return j.finish(into)
}

func readRows(f format, parser *rowParser, into *Trace) error {
	for r := new(record); ; {
		if err := f.next(r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if r.fault == nil && r.cells != nil {
			r.fault = parser.add(r.cells, r.line, into)
		}
		if r.fault != nil {
			return &LineError{r.line, r.fault}
		}
	}
}
