package trace

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The fields are those of the first objects.
const sampledObjects, sampledBytes = 10_000, 16 << 20

// jsonRows is the format whose rows are objects.
type jsonRows struct {
	fields
	objects   cutter
	sample    []sampled // not yet given
	sampleErr error
	first     sampled

	parser      *rowParser
	used        []int
	cells       []string
	topic       int // in a dump by kcat; otherwise -1
	passedOver  int
	firstPassed int
}

type sampled struct {
	record
	object string
}

// newJSON learns the fields from at most so many bytes. Of a live input, it waits only until the wanted ones have come.
func newJSON(objects cutter, options Options, maxBytes int, isLive bool) (*jsonRows, error) {
	j, maxObjects := &jsonRows{fields: fields{known: map[string]bool{}}, objects: objects}, sampledObjects
	if isLive {
		maxObjects = maxTitleLines
	}
	for count, bytes := 0, 0; count < maxObjects && bytes < maxBytes; {
		var s sampled
		if s.object, j.sampleErr = objects.cut(&s.record); j.sampleErr != nil {
			break
		}
		if j.sample, bytes = append(j.sample, s), bytes+len(s.raw); s.object == "" {
			continue
		}
		if count++; count == 1 {
			j.first = s
		}
		if j.learn(gjson.Parse(s.object), nil); isLive && j.chooseFields(options) == nil {
			return j, nil
		}
	}
	if j.sampleErr != nil && !errors.Is(j.sampleErr, io.EOF) && (!options.isStream || j.first.object == "") {
		return nil, j.sampleErr
	}
	if err := j.chooseFields(options); err != nil {
		return nil, &LineError{max(j.first.line, 1), err}
	}
	return j, nil
}

func (j *jsonRows) chooseFields(options Options) (err error) {
	isDump := j.known["topic"] && j.known["partition"] && j.known["offset"] && slices.ContainsFunc(j.paths, func(path []string) bool { return path[0] == "payload" })
	if isDump && j.known["ts"] && options.Arrival == "" && !strings.EqualFold(options.Time, "ts") {
		options.Arrival = "ts"
	}
	if options.DecimalMark == "" {
		options.DecimalMark = "."
	}
	if j.parser, err = newRowParser(header{names: j.names, nested: true}, ',', options); err != nil {
		return err
	}
	j.used, j.cells, j.topic = j.parser.columns(), make([]string, len(j.names)), -1
	for _, times := range []*timeColumn{j.parser.arrival, j.parser.event} {
		if isDump && times != nil && j.names[times.index] == "ts" {
			times.fallback, j.topic = "ms", slices.Index(j.names, "topic")
		}
	}
	return nil
}

func (j *jsonRows) cut(r *record) (object string, err error) {
	switch {
	case len(j.sample) > 0:
		*r, object = j.sample[0].record, j.sample[0].object
		j.sample[0], j.sample = sampled{}, j.sample[1:]
		return object, nil
	case j.sampleErr != nil:
		return "", j.sampleErr
	}
	return j.objects.cut(r)
}

func (j *jsonRows) next(r *record) error {
	object, err := j.cut(r)
	if object == "" {
		return err
	}
	for _, field := range j.used {
		j.cells[field] = j.text(object, field)
	}
	for _, column := range j.parser.hint.wanted() {
		j.cells[column.index] = j.text(object, column.index)
	}
	if j.cells[j.parser.orderedBy] == "" { // a tombstone, or another kind of line in a log
		if j.passedOver++; j.passedOver == 1 {
			j.firstPassed = r.line
		}
		return nil
	}
	if partition := j.parser.partition.index; j.topic >= 0 && partition >= 0 {
		j.cells[partition] = j.text(object, j.topic) + " [" + j.cells[partition] + "]"
	}
	r.cells = j.cells
	return nil
}

func (j *jsonRows) finish(t *Trace) error {
	orderedBy := quote(j.names[j.parser.orderedBy])
	if t.len == 0 {
		return &LineError{j.first.line, fmt.Errorf("%s is empty in every object", orderedBy)}
	}
	if err := j.parser.finish(t); err != nil {
		return err
	}
	if j.passedOver > 0 {
		t.notef("passing over %d objects that have no %s, the first at line %d", j.passedOver, orderedBy, j.firstPassed)
	}
	if j.topic < 0 || !t.HasArrivals {
		t.checkOrder(j.parser.event != nil)
		return nil
	}
	if gjson.Get(j.first.object, "tstype").Str == "create" {
		t.notef("ts is when the producer made each message, so delays on the way to the broker do not show in waits and late times")
	}
	t.mergePartitions()
	return nil
}
