package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The fields are those of the first objects.
const sampledObjects, sampledBytes = 10_000, 16 << 20

type object struct {
	text string
	line int
}

type jsonReader struct {
	fields
	parser      *rowParser
	used        []int
	cells       []string
	topic       int // in a dump by kcat; otherwise -1
	passedOver  int
	firstPassed int
}

func readJSON(input *bufio.Reader, line, offset int, options Options, into *Trace) error {
	if _, err := input.Discard(offset); err != nil {
		return err
	}
	objects, r := newObjects(input, line), jsonReader{fields: fields{known: map[string]bool{}}}
	sample, err := r.sample(objects)
	if err != nil {
		return err
	}
	isDump := r.known["topic"] && r.known["partition"] && r.known["offset"] && slices.ContainsFunc(r.paths, func(path []string) bool { return path[0] == "payload" })
	if err := r.chooseFields(options, isDump); err != nil {
		return &LineError{line, err}
	}
	for _, o := range sample {
		if err := r.add(o, into); err != nil {
			return err
		}
	}
	for text, err := objects.read(); !errors.Is(err, io.EOF); text, err = objects.read() {
		if err == nil {
			err = r.add(object{text, objects.line}, into)
		}
		if err != nil {
			return err
		}
	}
	return r.finish(into, sample[0])
}

func (r *jsonReader) sample(objects *objects) (sample []object, err error) {
	for bytes := 0; len(sample) < sampledObjects && bytes < sampledBytes; {
		text, err := objects.read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		r.learn(gjson.Parse(text), nil)
		sample, bytes = append(sample, object{text, objects.line}), bytes+len(text)
	}
	return sample, nil
}

func (r *jsonReader) chooseFields(options Options, isDump bool) (err error) {
	if isDump && r.known["ts"] && options.Arrival == "" && !strings.EqualFold(options.Time, "ts") {
		options.Arrival = "ts"
	}
	if options.DecimalMark == "" {
		options.DecimalMark = "."
	}
	if r.parser, err = newRowParser(header{names: r.names, nested: true}, ',', options); err != nil {
		return err
	}
	r.used, r.cells, r.topic = r.parser.columns(), make([]string, len(r.names)), -1
	for _, times := range []*timeColumn{r.parser.arrival, r.parser.event} {
		if isDump && times != nil && r.names[times.index] == "ts" {
			times.fallback, r.topic = "ms", slices.Index(r.names, "topic")
		}
	}
	return nil
}

func (r *jsonReader) add(o object, into *Trace) error {
	for _, field := range r.used {
		r.cells[field] = r.text(o.text, field)
	}
	for _, column := range r.parser.hint.wanted() {
		r.cells[column.index] = r.text(o.text, column.index)
	}
	if r.cells[r.parser.orderedBy] == "" { // a tombstone, or another kind of line in a log
		if r.passedOver++; r.passedOver == 1 {
			r.firstPassed = o.line
		}
		return nil
	}
	if partition := r.parser.partition.index; r.topic >= 0 && partition >= 0 {
		r.cells[partition] = r.text(o.text, r.topic) + " [" + r.cells[partition] + "]"
	}
	if err := r.parser.add(r.cells, o.line, into); err != nil {
		return &LineError{o.line, err}
	}
	return nil
}

func (r *jsonReader) finish(t *Trace, first object) error {
	position := quote(r.names[r.parser.orderedBy])
	if t.len == 0 {
		return &LineError{first.line, fmt.Errorf("%s is empty in every object", position)}
	}
	if err := r.parser.finish(t); err != nil {
		return err
	}
	if r.passedOver > 0 {
		t.notef("passing over %d objects that have no %s, the first at line %d", r.passedOver, position, r.firstPassed)
	}
	if r.topic < 0 || !t.HasArrivals {
		t.checkOrder(r.parser.event != nil)
		return nil
	}
	if gjson.Get(first.text, "tstype").Str == "create" {
		t.notef("ts is when the producer made each message, so delays on the way to the broker do not show in waits and late times")
	}
	t.mergePartitions()
	return nil
}
