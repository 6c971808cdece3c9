// Package objects reads JSON objects as the rows of a table.
//
// The objects may stand one on each line, be indented, stand in an array, or in the one array of a document that has
// what the order needs. Their fields are the columns, with dots for nesting, as far as the first objects show them.
// A string that holds an object is opened too, and an array of one value is that value.
package objects

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/reseq/reseq/trace/internal/text"
)

const maxNesting = 100

var (
	opening = regexp.MustCompile(`^\s*\[?\s*\{\s*"`)

	errNotClosed = errors.New("the object is cut short")
	errNotValid  = errors.New("the object is not valid JSON")
)

// Cutter finds JSON objects in a text, or makes them of a tool's output.
type Cutter interface {
	// Cut overwrites r, or returns io.EOF. The object is "" for a record of other text.
	Cut(r *text.Record) (object string, err error)
	// Notes says what the objects so far do not.
	Notes() []string
}

// Opens reports whether a text starts with an object, or with an array of them.
func Opens(start string) bool { return opening.MatchString(start) }

// IsLine reports whether a line with no padding looks like one object.
func IsLine(line string) bool {
	mayBeCut := len(line) > text.MaxStartBytes/2 // only the start of a file is searched
	return (mayBeCut || strings.HasSuffix(line, "}")) && Opens(line)
}

// Check returns a line with no padding if it is an object, and a fault if it only starts as one.
func Check(line string) (object string, fault error) {
	if !strings.HasPrefix(line, "{") {
		return "", nil
	}
	if strings.Count(line, "{")+strings.Count(line, "[") > maxNesting {
		_, fault = new(objectEnd).find(line)
	}
	if fault == nil && gjson.Valid(line) {
		return line, nil
	}
	if fault == nil && Opens(line) {
		fault = errNotValid
	}
	return "", fault
}

// NewCutter returns the cutter for JSON itself. If the first line is one whole object, the input is a log, in which
// other text such as a stack trace may stand too. With keepsLines, each record of a log is then a whole line.
func NewCutter(input *text.Input, keepsLines bool) Cutter {
	first, _, _ := strings.Cut(strings.TrimSpace(input.Rest), "\n")
	length, err := new(objectEnd).find(first)
	isLog := strings.HasPrefix(first, "{") && err == nil && strings.TrimSpace(first[length:]) == ""
	if isLog && keepsLines {
		return lines{input}
	}
	return &spanning{input: input, isLog: isLog}
}

// lines is the cutter for an object on each line.
type lines struct{ input *text.Input }

func (l lines) Cut(r *text.Record) (object string, err error) {
	if err = l.input.TakeLine(r); err == nil {
		object, r.Fault = Check(strings.TrimSpace(r.Raw))
	}
	return object, err
}

func (lines) Notes() []string { return nil }

// spanning is the cutter for objects that may span lines, and stand in an array. It leaves out what is between them.
type spanning struct {
	input  *text.Input
	isLog  bool
	others text.Ignored
}

func (s *spanning) Cut(r *text.Record) (string, error) {
	in := s.input
	for in.Rest != "" || in.ReadMore() {
		first := in.Rest[0]
		switch first {
		case '\n', ' ', '\t', '\r', ',', '[', ']':
			in.Take(1)
			continue
		case '{':
			return s.takeObject(r)
		case '#', '%': // a comment, or what kcat says on standard error
			return "", in.TakeLine(r)
		}
		line, err := in.PeekLine()
		switch {
		case err != nil:
			return "", text.AtLine(in.Line, err)
		case line[0] != first: // that was a byte-order mark
		case s.isLog:
			s.others.Add(in.Line)
			return "", in.TakeLine(r)
		default:
			return "", text.AtLine(in.Line, errors.New(text.Quote(line)+" is not a JSON object"))
		}
	}
	return "", text.AtLine(in.Line, in.Err)
}

func (s *spanning) Notes() []string { return s.others.Notes("line", "with no object") }

func (s *spanning) takeObject(r *text.Record) (string, error) {
	in := s.input
	var end objectEnd
	length, err := end.find(in.Rest)
	for errors.Is(err, errNotClosed) && len(in.Rest) < text.MaxRowBytes && in.ReadMore() {
		length, err = end.find(in.Rest)
	}
	switch isOpen := errors.Is(err, errNotClosed); {
	case isOpen && len(in.Rest) >= text.MaxRowBytes:
		err = errors.New("the object is longer than 16 MiB, or is not closed")
	case isOpen && !errors.Is(in.Err, io.EOF):
		err = in.Err
	case err == nil && !gjson.Valid(in.Rest[:length]):
		err = errNotValid
	}
	if err != nil && s.isLog && !Opens(in.Rest) { // a line of text may start with a brace too
		s.others.Add(in.Line)
		return "", in.TakeLine(r)
	}
	if err != nil {
		return "", text.AtLine(in.Line, err)
	}
	*r = text.Record{Line: in.Line}
	r.Raw = in.Take(length)
	return r.Raw, nil
}

// objectEnd finds the end of the object that starts a text. When the text has grown, it carries on where it was.
type objectEnd struct {
	searched, depth int
	inString        bool
}

func (e *objectEnd) find(json string) (int, error) {
	i := e.searched
	depth, inString := e.depth, e.inString
	for ; i < len(json); i++ {
		switch c := json[i]; {
		case inString && c == '\\':
			i++
		case inString && c == '\n':
			return 0, errors.New("a string is not closed on its line")
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
			if depth > maxNesting {
				return 0, errors.New("the object is nested more than 100 deep")
			}
		case c == '}' || c == ']':
			depth--
			if depth == 0 {
				return i + 1, nil
			}
		}
	}
	*e = objectEnd{i, depth, inString}
	return 0, errNotClosed
}
