package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

const (
	// A header, or the first JSON object, must start within this many lines and bytes.
	maxTitleLines  = 100
	maxHeaderBytes = 1 << 20

	// Logs shrink some 5 to 50 times, and gzip can reach 1,032.
	maxUnzipped, maxUnzipRatio, freeUnzipped = 64 << 30, 300, 32 << 20
)

// Read reads a table, JSON Lines or a packet capture, gzipped or not.
func Read(r io.Reader, options Options) (*Trace, error) {
	input, start, err := peek(r)
	if err == nil && bytes.HasPrefix(start, []byte("\x1f\x8b")) {
		if r, err = unzip(input); err == nil {
			input, start, err = peek(r)
		}
	}
	if err != nil {
		return nil, err
	}
	t := new(Trace)
	if isCapture(start) {
		err = readCapture(input, start, options, t)
	} else {
		err = readText(Decode(input), options, t)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Decode turns the bytes of a text file into UTF-8 with no byte-order mark.
func Decode(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

func readText(r io.Reader, options Options, into *Trace) error {
	input, start, err := peek(r)
	switch {
	case err != nil:
		return err
	case bytes.Contains(start[:min(len(start), 512)], []byte{0}):
		return &LineError{1, errors.New("this is not a text file; a trace is CSV or JSON Lines, in UTF-8 or with a byte-order mark, or a pcap file, and may be gzipped")}
	case bytes.Contains(start, []byte("\r")) && !bytes.Contains(start, []byte("\n")):
		return readText(transform.NewReader(input, runes.Map(returnToNewline)), options, into)
	}
	if line, offset, found := findJSON(start); found {
		return readJSON(input, line, offset, options, into)
	}
	return readTable(input, string(start), options, into)
}

// Spreadsheets on a Mac can end lines with a carriage return alone.
func returnToNewline(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

// peek returns a reader of all of r, and the start of it.
func peek(r io.Reader) (*bufio.Reader, []byte, error) {
	buffered := bufio.NewReaderSize(r, maxHeaderBytes)
	start, err := buffered.Peek(maxHeaderBytes)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, start, err
}

// unzipper refuses what grows beyond any real trace, as soon as it does.
type unzipper struct {
	*gzip.Reader
	zipped   io.LimitedReader // counts down from maxUnzipped
	unzipped int64
}

func unzip(r io.Reader) (_ io.Reader, err error) {
	u := &unzipper{zipped: io.LimitedReader{R: r, N: maxUnzipped}}
	if u.Reader, err = gzip.NewReader(&u.zipped); err != nil {
		return nil, damaged(err)
	}
	return u, nil
}

func (u *unzipper) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	switch u.unzipped += int64(n); {
	case u.unzipped > min(maxUnzipped, freeUnzipped+maxUnzipRatio*(maxUnzipped-u.zipped.N)):
		return 0, errors.New("the file unzips to more than 64 GiB or 300 times its size; if that is right, pipe it through zcat")
	case err != nil && !errors.Is(err, io.EOF):
		return n, damaged(err)
	}
	return n, err
}

// damaged does not wrap its cause, which a reader of packets would take for the end of a capture.
func damaged(cause error) error {
	return fmt.Errorf("the gzip file is cut short or damaged (%s)", cause.Error())
}
