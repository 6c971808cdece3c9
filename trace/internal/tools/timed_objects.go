package trace

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// lineTime is the column of the time that stands before an object.
const lineTime = "line_time"

// timedObjects is the dialect of a log whose lines are a time and an object.
type timedObjects struct {
	input  *text
	stamps stamps

	// The words between the time and the object, which must not change: "sent" and "received" are two streams.
	label     string
	labelLine int

	others, firstOther int // lines that are not empty, and no rows
}

func newTimedObjects(input *text) dialect {
	return &timedObjects{input: input, stamps: stampsBefore(time.Now())}
}

func isTimedObject(line string) bool {
	_, _, object := (&timedObjects{stamps: stampsBefore(time.Now())}).split(line)
	return isObjectLine(object)
}

// split returns no object unless the line has a time.
func (o *timedObjects) split(line string) (at, label, object string) {
	opening := strings.IndexByte(line, '{')
	if opening < 0 {
		return "", "", ""
	}
	at, label = o.stamps.cutTime(line[:opening])
	if at == "" || label != "" && allDigits(at) && unitSince1970(at) == "" { // such a number could be anything
		return "", "", ""
	}
	return at, label, strings.TrimSpace(line[opening:])
}

func (o *timedObjects) cut(r *record) (string, error) {
	if err := o.input.takeLine(r); err != nil {
		return "", err
	}
	at, label, object := o.split(r.raw)
	object, fault := checkObject(object)
	if o.labelLine == 0 && object != "" {
		o.label, o.labelLine = label, r.line
	}
	switch {
	case object != "" && label != o.label:
		r.fault = fmt.Errorf("%s stands before the object, and %s in line %d; keep one kind of line, as with grep", quote(label), quote(o.label), o.labelLine)
	case object != "":
		members := strings.TrimSpace(object[1:])
		if members != "}" {
			members = "," + members
		}
		return `{"` + lineTime + `":"` + at + `"` + members, nil
	case fault != nil && label == o.label:
		r.fault = fault
	case strings.TrimSpace(r.raw) != "":
		o.others, o.firstOther = o.others+1, cmp.Or(o.firstOther, r.line)
	}
	return "", nil
}

func (o *timedObjects) settle(options Options) Options {
	if options.Time != lineTime {
		options.Arrival = cmp.Or(options.Arrival, lineTime)
	}
	return options
}

func (o *timedObjects) finish(t *Trace) {
	if o.others > 0 {
		t.notef("ignoring %s without a time and an object, the first at line %d", counted(o.others, "line"), o.firstOther)
	}
}
