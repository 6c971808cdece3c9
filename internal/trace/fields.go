package trace

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const maxFields, maxFieldDepth = 10_000, 16

// fields are the values that JSON objects have, as the columns of a table.
type fields struct {
	names []string // such as payload.seq
	paths [][]string
	known map[string]bool
}

func (f *fields) learn(value gjson.Result, path []string) {
	isLeaf := len(path) == maxFieldDepth || !members(value, path, func(name string, member gjson.Result) {
		f.learn(member, append(path, name))
	})
	isKey := len(path) == 1 && strings.EqualFold(path[0], "key") // one that is JSON itself is still one key
	if name := strings.Join(path, "."); (isLeaf || isKey) && !f.known[name] && len(f.names) < maxFields {
		f.known[name], f.names, f.paths = true, append(f.names, name), append(f.paths, slices.Clone(path))
	}
}

// text returns a field of an object as a cell would hold it.
func (f *fields) text(object string, field int) string {
	path, value := f.paths[field], gjson.Result{Type: gjson.JSON, Raw: object}
	for depth, wanted := range path {
		if value = opened(value); !isHeaders(path[:depth]) {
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
		for list := value.Array(); len(list) > 0; list = list[1:] {
			if list[0].IsObject() {
				visit(list[0].Get("key").Str, list[0].Get("value"))
			} else if len(list) > 1 { // kcat lists names and values in turn
				visit(list[0].Str, list[1])
				list = list[1:]
			}
		}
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
