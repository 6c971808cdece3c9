package trace

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// elements hands out the objects of an array.
type elements struct {
	rest string
	line int
}

func newElements(document record, array gjson.Result) elements {
	above := document.raw[:max(strings.Index(document.raw, array.Raw), 0)]
	return elements{rest: strings.TrimPrefix(array.Raw, "["), line: document.line + strings.Count(above, "\n")}
}

// take returns "" after the last.
func (e *elements) take(r *record) (object string) {
	for {
		rest := strings.TrimLeft(e.rest, ", \t\r\n")
		element := gjson.Parse(rest)
		if strings.HasPrefix(rest, "{") || strings.HasPrefix(rest, "[") { // Parse does not look for the end of these
			length, _ := new(objectEnd).find(rest) // the document is valid
			element.Raw = rest[:length]
		}
		if element.Raw == "" {
			return ""
		}
		line := e.line + strings.Count(e.rest[:len(e.rest)-len(rest)], "\n")
		e.rest, e.line = rest[len(element.Raw):], line+strings.Count(element.Raw, "\n")
		if element.IsObject() {
			*r = record{raw: element.Raw, line: line}
			return element.Raw
		}
	}
}

// wrappedRows is the cutter for one document that has its rows in an array.
type wrappedRows struct {
	elements
	name  string
	after cutter
}

// findWrappedRows looks for the one array in j's first object whose objects have what the order needs.
func findWrappedRows(j *jsonRows, options Options) (found *wrappedRows, err error) {
	const sampledElements, maxArrays = 100, 64
	for _, field := range j.arrays[:min(len(j.arrays), maxArrays)] {
		rows := newElements(j.first.record, gjson.Parse(j.text(j.first.object, field)))
		inner, sample := fields{known: map[string]bool{}}, rows
		for range sampledElements {
			if object := sample.take(new(record)); object != "" {
				inner.learn(gjson.Parse(object), nil)
			}
		}
		if !inner.hasOrder(options) {
			continue
		}
		if found != nil {
			return nil, fmt.Errorf("the rows could be in %s or in %s; pick one, as with jq", quote(found.name), quote(j.names[field]))
		}
		found = &wrappedRows{elements: rows, name: j.names[field], after: j}
	}
	return found, nil
}

func (w *wrappedRows) cut(r *record) (string, error) {
	if object := w.take(r); object != "" {
		return object, nil
	}
	object, err := w.after.cut(r)
	if object != "" {
		return "", &LineError{r.line, fmt.Errorf("there is more than one object with rows in %s, and what sets them apart would be lost; give each row an object, as with jq", quote(w.name))}
	}
	return "", err
}

func (w *wrappedRows) settle(o Options) Options { return o }

func (w *wrappedRows) finish(t *Trace) { t.notef("the rows are the objects in %s", quote(w.name)) }
