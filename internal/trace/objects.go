package trace

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/tidwall/gjson"
)

const maxNesting = 100

var startsAsJSON = regexp.MustCompile(`^\s*\[?\s*\{\s*"`)

// findJSON returns where the objects begin, if the text holds any.
func findJSON(start []byte) (line, offset int, found bool) {
	if startsAsJSON.Match(start) {
		return 1, 0, true
	}
	for text := range bytes.Lines(start) {
		if line++; line > maxTitleLines {
			break
		}
		if startsAsJSON.Match(text) && bytes.HasSuffix(bytes.TrimSpace(text), []byte("}")) {
			return line, offset, true
		}
		offset += len(text)
	}
	return 0, 0, false
}

// objects cuts text into its top-level JSON objects. They may span lines, and stand in an array.
type objects struct {
	scanner *bufio.Scanner
	line    int // of the latest object's start
	next    int // the line at which the scanner stands
}

func newObjects(r io.Reader, line int) *objects {
	o := &objects{scanner: bufio.NewScanner(r), next: line}
	o.scanner.Buffer(make([]byte, maxHeaderBytes), maxRowBytes)
	o.scanner.Split(o.split)
	return o
}

// read returns io.EOF after the last object.
func (o *objects) read() (string, error) {
	if o.scanner.Scan() {
		text := o.scanner.Text()
		if !gjson.Valid(text) {
			return "", &LineError{o.line, errors.New("the object is not valid JSON")}
		}
		return text, nil
	}
	switch err := o.scanner.Err(); {
	case err == nil:
		return "", io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		return "", &LineError{o.next, errors.New("the object is longer than 16 MiB, or is not closed")}
	default:
		return "", &LineError{o.next, err}
	}
}

var errNotClosed = errors.New("the object is cut short")

func (o *objects) split(data []byte, atEOF bool) (advance int, object []byte, err error) {
	for advance < len(data) {
		rest := data[advance:]
		switch rest[0] {
		case '\n':
			o.next++
			advance++
		case ' ', '\t', '\r', ',', '[', ']':
			advance++
		case '#', '%': // a comment, or what kcat says on standard error
			end := bytes.IndexByte(rest, '\n')
			if end < 0 && !atEOF {
				return advance, nil, nil
			} else if end < 0 {
				end = len(rest)
			}
			advance += end
		case '{':
			length, err := objectLength(rest)
			if errors.Is(err, errNotClosed) && !atEOF {
				return advance, nil, nil
			} else if err != nil {
				return 0, nil, err
			}
			o.line = o.next
			o.next += bytes.Count(rest[:length], []byte("\n"))
			return advance + length, rest[:length], nil
		default:
			if !bytes.HasPrefix(rest, []byte("\ufeff")) { // joined files repeat it
				text, _, _ := bytes.Cut(rest, []byte("\n"))
				return 0, nil, errors.New(quote(string(text)) + " is not a JSON object")
			}
			advance += len("\ufeff")
		}
	}
	return advance, nil, nil
}

func objectLength(data []byte) (int, error) {
	depth, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case inString && c == '\\':
			i++
		case inString && c == '\n':
			return 0, errors.New("a string is not closed on its line")
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			if depth++; depth > maxNesting {
				return 0, errors.New("the object is nested more than 100 deep")
			}
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return i + 1, nil
			}
		}
	}
	return 0, errNotClosed
}
