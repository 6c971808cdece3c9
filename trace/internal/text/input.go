// Package text unzips and decodes an input, and hands it out in lines. It also has what all formats share:
// the record that they fill, and the words of their errors.
//
// One library call decodes. Whatever has no byte-order mark of UTF-16 stays as it is, so text in
// Latin-1 or any other encoding passes through unchanged. Lines are then split as bytes.
package text

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxTitleLines is how many lines may stand above a header or a first object.
	MaxTitleLines = 100
	// MaxStartBytes is how much of an input is searched for its format.
	MaxStartBytes = 1 << 20
	// MaxRowBytes is the length of the longest row.
	MaxRowBytes = 16 << 20

	readBytes = 64 << 10
)

// ErrTooLong means that a line, or a row of several, has more than MaxRowBytes.
var ErrTooLong = errors.New("the line is longer than 16 MiB")

// Decode turns the bytes of a text file into UTF-8 with no byte-order mark.
func Decode(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// Input hands out text in pieces, and reads no further than it must, so that it suits a live pipe.
// The pieces never change, and share their memory: whoever keeps one for long should copy it.
type Input struct {
	Rest string // read, and not yet taken
	Line int    // at which Rest starts
	Err  error  // why nothing follows Rest
	// Hole counts the NULs before the text, which a writer leaves if its file is truncated. Start takes them away.
	Hole int

	content      *bufio.Reader
	decoded      io.Reader
	buffer       strings.Builder // ends with Rest
	scratch      []byte
	endsInReturn bool // the lines end with a carriage return alone, as spreadsheets on a Mac write them

	original *Input // if this is a fork
}

// NewInput decodes the content of a file.
func NewInput(content *bufio.Reader) *Input {
	return &Input{Line: 1, content: content, decoded: Decode(content), scratch: make([]byte, readBytes)}
}

// Fork returns an input that reads ahead, and leaves all that it reads to be read again from in.
// It is valid until something is taken from in.
func (in *Input) Fork() *Input {
	return &Input{Rest: in.Rest, Line: in.Line, Err: in.Err, original: in}
}

// Arrived is like Fork, but never waits: it ends with the last whole line that has been read.
func (in *Input) Arrived() *Input {
	if in.Err != nil {
		return in.Fork()
	}
	return &Input{Rest: wholeLines(in.Rest), Line: in.Line, Err: io.EOF}
}

func wholeLines(text string) string { return text[:strings.LastIndexByte(text, '\n')+1] }

// ReadMore makes Rest longer, or reports that the input has ended.
func (in *Input) ReadMore() bool {
	if in.original != nil {
		taken := len(in.original.Rest) - len(in.Rest)
		hasMore := in.original.ReadMore()
		in.Rest, in.Err = in.original.Rest[taken:], in.original.Err
		return hasMore
	}
	n := 0
	for n == 0 && in.Err == nil {
		n, in.Err = in.decoded.Read(in.scratch)
	}
	if n == 0 {
		return false
	}
	more := in.scratch[:n]
	if in.endsInReturn {
		more = bytes.ReplaceAll(more, []byte{'\r'}, []byte{'\n'})
	}
	in.extend(more)
	return true
}

func (in *Input) extend(more []byte) {
	length := len(in.Rest) + len(more)
	if in.buffer.Cap()-in.buffer.Len() < len(more) {
		in.buffer.Reset()
		room := len(in.Rest)
		if length < MaxRowBytes { // no line needs more
			room = min(room, MaxRowBytes-length+readBytes)
		}
		in.buffer.Grow(max(readBytes, length+room))
		in.buffer.WriteString(in.Rest)
	}
	in.buffer.Write(more)
	in.Rest = in.buffer.String()[in.buffer.Len()-length:]
}

// Start returns the text in which a format must show itself. It waits for the given number of bytes, and adds what
// has come anyway. If more of that text is to come, isAll is false, and start has the whole lines so far.
func (in *Input) Start(atLeast int) (start string, isAll bool, err error) {
	for in.skipHole(); len(in.Rest) < atLeast || len(in.Rest) < readBytes/2 && in.content.Buffered() > 0; in.skipHole() {
		if in.Hole >= MaxRowBytes || !in.ReadMore() {
			break
		}
	}
	const bytesThatShowBinary = 512
	start = in.Rest[:min(len(in.Rest), MaxStartBytes)]
	switch {
	case in.Hole >= MaxRowBytes:
		return "", true, errors.New(`the file starts with 16 MiB of NULs or more; if it is a log, take them out with tr -d '\0'`)
	case strings.Contains(start[:min(len(start), bytesThatShowBinary)], "\x00"), in.Hole > 0 && start == "" && in.Err != nil:
		return "", true, errors.New("this is not a text file; it must be in UTF-8 or have a byte-order mark, and may be compressed by gzip, zstd, xz or bzip2")
	case in.Err == nil && len(start) < MaxStartBytes:
		return wholeLines(start), strings.Count(start, "\n") > MaxTitleLines, nil
	case strings.Contains(start, "\r") && !strings.Contains(start, "\n"):
		in.endsInReturn = true
		in.Rest = strings.ReplaceAll(in.Rest, "\r", "\n")
		in.buffer.Reset()
	}
	return in.Rest[:len(start)], true, nil
}

func (in *Input) skipHole() {
	rest := strings.TrimLeft(in.Rest, "\x00")
	in.Hole += len(in.Rest) - len(rest)
	in.Rest = rest
}

// TitlesEnd returns the end of the last line on which a header or a first object may start.
func TitlesEnd(start string) (offset int) {
	for range MaxTitleLines + 1 {
		length := strings.IndexByte(start[offset:], '\n')
		if length < 0 {
			return len(start)
		}
		offset += length + 1
	}
	return offset
}

// LineEnd returns where in Rest the line that starts at from ends, or io.EOF if none starts there.
func (in *Input) LineEnd(from int) (int, error) {
	for searched := from; ; {
		if i := strings.IndexByte(in.Rest[searched:], '\n'); i >= 0 && searched+i < MaxRowBytes {
			return searched + i + 1, nil
		}
		switch searched = len(in.Rest); {
		case searched >= MaxRowBytes:
			return 0, ErrTooLong
		case in.ReadMore():
		case searched > from && errors.Is(in.Err, io.EOF):
			return searched, nil
		default:
			return 0, in.Err
		}
	}
}

// PeekLine returns the next line with its ending, and leaves it at the start of Rest.
// It drops a byte-order mark before the line, which stands there where files were joined.
func (in *Input) PeekLine() (string, error) {
	const mark = "\ufeff"
	if end := strings.IndexByte(in.Rest, '\n'); end >= 0 && end < MaxRowBytes && in.Rest[0] != mark[0] { // as nearly always
		return in.Rest[:end+1], nil
	}
	end, err := in.LineEnd(0)
	for err == nil && strings.HasPrefix(in.Rest, mark) {
		in.Rest = in.Rest[len(mark):]
		end, err = in.LineEnd(0)
	}
	return in.Rest[:end], err
}

// Take removes the start of Rest, and returns it.
func (in *Input) Take(length int) string {
	piece := in.Rest[:length]
	in.Rest = in.Rest[length:]
	in.Line += strings.Count(piece, "\n")
	return piece
}

// TakePeeked is Take for the line that PeekLine gave, whose endings need no counting.
func (in *Input) TakePeeked(line string) string {
	in.Rest = in.Rest[len(line):]
	in.Line++
	return line
}

// TakeLine starts a record with the next line.
func (in *Input) TakeLine(r *Record) error {
	line, err := in.PeekLine()
	if err != nil {
		return AtLine(in.Line, err)
	}
	*r = Record{Line: in.Line}
	r.Raw = in.TakePeeked(line)
	return nil
}
