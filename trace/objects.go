package trace

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

const maxNesting = 100

var (
	startsAsJSON = regexp.MustCompile(`^\s*\[?\s*\{\s*"`)

	errNotClosed = errors.New("the object is cut short")
	errNotValid  = errors.New("the object is not valid JSON")
)

func isObjectLine(line string) bool {
	mayBeCut := len(line) > maxHeaderBytes/2 // only the start of a file is searched
	return (mayBeCut || strings.HasSuffix(line, "}")) && startsAsJSON.MatchString(line)
}

// cutter finds JSON objects. The object is "" for a record of other text.
type cutter interface {
	cut(r *record) (object string, err error)
}

// objectLines is the cutter for an object on each line. Other lines, such as a stack trace, do not stop it.
type objectLines struct{ *text }

func (o objectLines) cut(r *record) (string, error) {
	if err := o.takeLine(r); err != nil {
		return "", err
	}
	object, fault := checkObject(strings.TrimSpace(strings.TrimPrefix(r.raw, "\ufeff")))
	r.fault = fault
	return object, nil
}

// checkObject returns the text if it is an object, and a fault if it only starts as one.
func checkObject(text string) (object string, fault error) {
	if !strings.HasPrefix(text, "{") {
		return "", nil
	}
	if strings.Count(text, "{")+strings.Count(text, "[") > maxNesting {
		_, fault = new(objectEnd).find(text)
	}
	if fault == nil && gjson.Valid(text) {
		return text, nil
	}
	if fault == nil && startsAsJSON.MatchString(text) {
		fault = errNotValid
	}
	return "", fault
}

// objects is the cutter for objects that may span lines, and stand in an array. It leaves out what is between them.
type objects struct{ *text }

func (o objects) cut(r *record) (string, error) {
	for o.rest != "" || o.readMore() {
		switch o.rest[0] {
		case '\n', ' ', '\t', '\r', ',', '[', ']':
			o.take(1)
		case '{':
			return o.takeObject(r)
		case '#', '%': // a comment, or what kcat says on standard error
			return "", o.takeLine(r)
		default:
			if _, err := o.lineEnd(0); err == nil && strings.HasPrefix(o.rest, "\ufeff") { // joined files repeat it
				o.take(len("\ufeff"))
				continue
			}
			line, _, _ := strings.Cut(o.rest, "\n")
			return "", &LineError{o.line, errors.New(quote(line) + " is not a JSON object")}
		}
	}
	return "", atLine(o.line, o.err)
}

func (o objects) takeObject(r *record) (string, error) {
	var end objectEnd
	length, err := end.find(o.rest)
	for errors.Is(err, errNotClosed) && len(o.rest) < maxRowBytes && o.readMore() {
		length, err = end.find(o.rest)
	}
	switch isOpen := errors.Is(err, errNotClosed); {
	case isOpen && len(o.rest) >= maxRowBytes:
		err = errors.New("the object is longer than 16 MiB, or is not closed")
	case isOpen && !errors.Is(o.err, io.EOF):
		err = o.err
	case err == nil && !gjson.Valid(o.rest[:length]):
		err = errNotValid
	}
	if err != nil {
		return "", &LineError{o.line, err}
	}
	*r = record{line: o.line}
	r.raw = o.take(length)
	return r.raw, nil
}

// objectEnd finds the end of the object that starts a text. When the text has grown, it carries on where it was.
type objectEnd struct {
	searched, depth int
	inString        bool
}

func (e *objectEnd) find(text string) (int, error) {
	i, depth, inString := e.searched, e.depth, e.inString
	for ; i < len(text); i++ {
		switch c := text[i]; {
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
