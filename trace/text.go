package trace

import (
	"errors"
	"io"
	"strings"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

const (
	// A header, or the first JSON object, must start after at most this many lines, and within this many bytes.
	maxTitleLines  = 100
	maxHeaderBytes = 1 << 20

	readBytes = 64 << 10
)

var errTooLong = errors.New("the line is longer than 16 MiB")

// text hands out its input in pieces, and reads no further than it must, so that it suits a live pipe.
// The pieces share their memory: whoever keeps one for long should copy it.
type text struct {
	rest string // read, and not yet taken
	line int    // at which rest starts
	err  error  // why nothing follows rest

	source  io.Reader
	buffer  strings.Builder // ends with rest
	scratch []byte
}

func newText(source io.Reader) *text {
	return &text{line: 1, source: source, scratch: make([]byte, readBytes)}
}

// readMore makes rest longer, or reports that the input has ended.
func (t *text) readMore() bool {
	n := 0
	for n == 0 && t.err == nil {
		n, t.err = t.source.Read(t.scratch)
	}
	if t.buffer.Cap()-t.buffer.Len() < n {
		t.buffer.Reset()
		t.buffer.Grow(max(readBytes, 2*len(t.rest)+n))
		t.buffer.WriteString(t.rest)
	}
	t.buffer.Write(t.scratch[:n])
	t.rest = t.buffer.String()[t.buffer.Len()-len(t.rest)-n:]
	return n > 0
}

// lineEnd returns where in rest the line that starts at from ends, or io.EOF if none starts there.
func (t *text) lineEnd(from int) (int, error) {
	for searched := from; ; {
		if i := strings.IndexByte(t.rest[searched:], '\n'); i >= 0 && searched+i < maxRowBytes {
			return searched + i + 1, nil
		}
		switch searched = len(t.rest); {
		case searched >= maxRowBytes:
			return 0, errTooLong
		case t.readMore():
		case searched > from && errors.Is(t.err, io.EOF):
			return searched, nil
		default:
			return 0, t.err
		}
	}
}

func (t *text) take(length int) (piece string) {
	piece, t.rest = t.rest[:length], t.rest[length:]
	t.line += strings.Count(piece, "\n")
	return piece
}

// takeLine starts a record with the next line.
func (t *text) takeLine(r *record) error {
	end, err := t.lineEnd(0)
	if err != nil {
		return atLine(t.line, err)
	}
	r.raw, r.line, r.cells, r.fault, r.isHeader = t.rest[:end], t.line, nil, nil, false
	t.rest, t.line = t.rest[end:], t.line+1
	return nil
}

// start returns the text in which a format must show itself, after waiting for the given number of bytes.
// If more of it is to come, isAll is false, and start has the whole lines so far.
func (t *text) start(atLeast int) (start string, isAll bool, err error) {
	for len(t.rest) < atLeast && t.readMore() {
		continue
	}
	start, isAll = t.rest[:min(len(t.rest), maxHeaderBytes)], t.err != nil || len(t.rest) >= maxHeaderBytes
	switch {
	case strings.Contains(start[:min(len(start), 512)], "\x00"):
		return "", true, errNotText
	case !isAll:
		return start[:strings.LastIndexByte(start, '\n')+1], strings.Count(start, "\n") > maxTitleLines, nil
	case strings.Contains(start, "\r") && !strings.Contains(start, "\n"):
		unread := io.MultiReader(strings.NewReader(t.rest), t.source)
		*t = *newText(transform.NewReader(unread, runes.Map(returnToNewline)))
		return t.start(atLeast)
	}
	return start, true, nil
}

var errNotText = errors.New("this is not a text file")

// Spreadsheets on a Mac can end lines with a carriage return alone.
func returnToNewline(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

// atLine leaves io.EOF as it is.
func atLine(line int, err error) error {
	if errors.Is(err, io.EOF) {
		return io.EOF
	}
	return &LineError{line, err}
}
