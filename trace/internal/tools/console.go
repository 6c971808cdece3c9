package trace

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// consoleStart finds the first field of a record, and the separator after it.
var consoleStart = regexp.MustCompile(`^(?:(?:CreateTime|LogAppendTime|Partition|Offset):-?\d+|NO_TIMESTAMP)(\t|[^\pL\pN{"]+)[^\t]`)

// consoleLabels are in the order in which Kafka's DefaultMessageFormatter prints them. Headers, key and value follow, with no label.
var consoleLabels = [...]struct{ label, field string }{
	{"CreateTime:", "timestamp"}, {"LogAppendTime:", "timestamp"}, {"NO_TIMESTAMP", "timestamp"},
	{"Partition:", "partition"}, {"Offset:", "offset"}, {"Delivery:", "delivery"}, {"Epoch:", "leader_epoch"},
}

var errValueIsCut = errors.New("the value does not end on its line")

// consoleLines is the dialect of kafka-console-consumer.
type consoleLines struct {
	input     *text
	separator string
	keyDoubt  string // the first key that could be a header
}

func newConsoleLines(input *text) dialect { return &consoleLines{input: input} }

func (c *consoleLines) cut(r *record) (string, error) {
	if err := c.input.takeLine(r); err != nil {
		return "", err
	}
	line := strings.TrimRight(strings.TrimLeft(r.raw, "\ufeff "), "\r\n")
	if parts := consoleStart.FindStringSubmatch(line); c.separator == "" && parts != nil {
		c.separator = parts[1]
	}
	members, rest := make([]string, 0, 16), line
	for _, l := range consoleLabels {
		if after, found := strings.CutPrefix(rest, l.label); found {
			var value string
			value, rest, _ = strings.Cut(after, c.separator)
			members = append(members, l.field, value)
		}
	}
	if len(members) == 0 {
		return "", nil
	}
	if strings.HasPrefix(line, "CreateTime:") {
		members = append(members, "tstype", "create")
	}
	before, value := c.cutValue(rest)
	headers, key := c.cutKey(before)
	if strings.HasPrefix(value, "{") && !strings.HasSuffix(strings.TrimSpace(value), "}") {
		r.fault = errValueIsCut
		return "", nil
	}
	return objectOf(append(members, "headers", headersObject(headers), "key", key, "value", value)...), nil
}

// cutValue allows for the fact that a value in JSON may hold the separator, and that a key may be JSON too.
func (c *consoleLines) cutValue(text string) (before, value string) {
	const maxTries = 4
	for from, tries := 0, 0; tries < maxTries; tries++ {
		if _, err := new(objectEnd).find(text[from:]); err == nil && strings.HasPrefix(text[from:], "{") && gjson.Valid(text[from:]) {
			return strings.TrimSuffix(text[:from], c.separator), text[from:]
		}
		next := strings.Index(text[from:], c.separator+"{")
		if next < 0 {
			break
		}
		from += next + len(c.separator)
	}
	if last := strings.LastIndex(text, c.separator); last >= 0 {
		return text[:last], text[last+len(c.separator):]
	}
	return "", text
}

// cutKey takes what stands before the value: headers, a key, both or neither.
func (c *consoleLines) cutKey(text string) (headers, key string) {
	if strings.HasPrefix(text, "{") {
		return "", text
	}
	if last := strings.LastIndex(text, c.separator); last >= 0 && isHeaderList(text[:last]) {
		return text[:last], text[last+len(c.separator):]
	}
	switch {
	case !isHeaderList(text):
		return "", text
	case text == "NO_HEADERS" || strings.Contains(text, ","):
		return text, ""
	case c.keyDoubt == "":
		c.keyDoubt = strings.Clone(text)
	}
	return "", text
}

func isHeaderList(text string) bool {
	first, _, _ := strings.Cut(text, ",")
	return text == "NO_HEADERS" || strings.Contains(first, ":")
}

func headersObject(list string) string {
	if list == "" {
		return ""
	}
	var members []string
	for header := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(header, ":")
		members = append(members, name, value)
	}
	return objectOf(members...)
}

func (c *consoleLines) settle(o Options) Options { return o }

func (c *consoleLines) finish(t *Trace) {
	if c.keyDoubt != "" && slices.Contains(t.Keys, c.keyDoubt) {
		t.notef("%s is taken for a key; if it is a header, add --key none, or print the keys too", quote(c.keyDoubt))
	}
}
