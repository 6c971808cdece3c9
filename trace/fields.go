package trace

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const maxFields, maxFieldDepth, maxNameBytes = 10_000, 16, 1024

// fields are the values that JSON objects have, as the columns of a table.
type fields struct {
	names []string // such as payload.seq
	paths [][]string
	known map[string]bool

	arrays []int // the fields that first held one
}

func (f *fields) learn(value gjson.Result, path []string) {
	// A name is repeated in all those below it, so a long one would take quadratic time.
	name := strings.Join(path, ".")
	isLeaf := len(path) == maxFieldDepth || !members(value, path, func(part string, member gjson.Result) {
		if len(f.names) < maxFields && len(name)+len(part) < maxNameBytes {
			f.learn(member, append(path, part))
		}
	})
	isKey := len(path) == 1 && strings.EqualFold(path[0], "key") // one that is JSON itself is still one key
	if (isLeaf || isKey) && !f.known[name] && len(f.names) < maxFields {
		if value.IsArray() {
			f.arrays = append(f.arrays, len(f.names))
		}
		f.known[name], f.names, f.paths = true, append(f.names, name), append(f.paths, slices.Clone(path))
	}
}

// hasOrder reports whether there is a field to put the rows in order by.
func (f *fields) hasOrder(options Options) bool {
	h := header{names: f.names, nested: true}
	options, err := settleOrder(h, options)
	return err == nil && orderRole(options).candidates(h) != nil
}

// text returns a field of an object as a cell would hold it.
func (f *fields) text(object string, field int) string {
	path, value := f.paths[field], gjson.Result{Type: gjson.JSON, Raw: object}
	for depth, wanted := range path {
		value = opened(value)
		if !isHeaders(path[:depth]) {
			value = value.Get(gjson.Escape(wanted))
			continue
		}
		var found gjson.Result
		members(value, path[:depth], func(name string, member gjson.Result) {
			if name == wanted {
				found = member
			}
		})
		value = found
	}
	switch value.Type {
	case gjson.Null:
		return ""
	case gjson.String:
		return value.Str
	default:
		return value.Raw
	}
}

// members visits what a value has by name, and reports whether it is of a kind that has any.
// Besides objects, those are strings that hold one, and Kafka headers.
func members(value gjson.Result, path []string, visit func(name string, member gjson.Result)) bool {
	switch value = opened(value); {
	case value.IsObject():
		value.ForEach(func(name, member gjson.Result) bool {
			if isHeaders(path) && member.IsArray() { // a header may repeat, and the last one counts
				member = member.Get("@reverse.0")
			}
			visit(name.Str, member)
			return true
		})
	case isHeaders(path) && value.IsArray():
		name, hasName := "", false
		value.ForEach(func(_, element gjson.Result) bool {
			switch {
			case hasName: // kcat lists names and values in turn
				visit(name, element)
				hasName = false
			case element.IsObject():
				visit(element.Get("key").Str, element.Get("value"))
			default:
				name, hasName = element.Str, true
			}
			return true
		})
	default:
		return false
	}
	return true
}

func opened(value gjson.Result) gjson.Result {
	if value.Type == gjson.String && strings.HasPrefix(strings.TrimSpace(value.Str), "{") {
		return gjson.Parse(value.Str)
	}
	return value
}

func isHeaders(path []string) bool { return len(path) > 0 && path[len(path)-1] == "headers" }
