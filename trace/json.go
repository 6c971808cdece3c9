package trace

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/gjson"
)

// The fields are those of the first objects.
const sampledObjects, sampledBytes, sampledStreamBytes = 10_000, 16 << 20, 256 << 10

// Each field that is read takes a pass over the object, and the search for a column of ranges reads dozens.
const maxHintedBytes = 256 << 10

// jsonRows is the format whose rows are objects.
type jsonRows struct {
	fields
	objects   cutter
	sample    []sampled // not yet given
	sampleErr error
	first     sampled

	parser       *rowParser
	used         []int
	cells        []string
	dump         *dump  // or nil
	into         *Trace // nil for a stream
	object       string // of the latest row
	ignored      int
	firstIgnored int
}

type sampled struct {
	record
	object string
}

// newJSON learns the fields from a limited number of bytes. Of a live input, it waits only until the wanted ones have come.
func newJSON(objects cutter, options Options, maxBytes int, isLive bool) (*jsonRows, error) {
	j, maxObjects := &jsonRows{fields: fields{known: map[string]bool{}}, objects: objects}, sampledObjects
	if isLive {
		maxObjects = maxTitleLines
	}
	for count, bytes := 0, 0; count < maxObjects && bytes < maxBytes; {
		var s sampled
		s.object, j.sampleErr = objects.cut(&s.record)
		if j.sampleErr != nil {
			break
		}
		j.sample, bytes = append(j.sample, s), bytes+len(s.raw)
		if s.object == "" {
			continue
		}
		count++
		if count == 1 {
			j.first = s
		}
		j.learn(gjson.Parse(s.object), nil)
		if isLive && (isPingByJC(j.fields) || j.chooseFields(options) == nil) {
			break
		}
	}
	if j.sampleErr != nil && !errors.Is(j.sampleErr, io.EOF) && (!options.isStream || j.first.object == "") {
		return nil, j.sampleErr
	}
	inner, err := j.innerRows(options)
	if inner != nil {
		return newJSON(inner, options, maxBytes, isLive)
	}
	if err == nil {
		err = j.chooseFields(options)
	}
	if err != nil {
		return nil, j.firstFault(err)
	}
	return j, nil
}

// innerRows returns nil if the sampled objects are the rows themselves.
func (j *jsonRows) innerRows(options Options) (dialect, error) {
	if _, isDialect := j.objects.(dialect); isDialect {
		return nil, nil
	}
	if isPingByJC(j.fields) {
		return &pingObjects{objects: j}, nil
	}
	if j.hasOrder(options) {
		return nil, nil
	}
	rows, err := findWrappedRows(j, options)
	if rows == nil {
		return nil, err
	}
	for object := ""; object == "" && err == nil; { // passes the document
		object, err = j.cut(new(record))
	}
	return rows, err
}

// firstFault says why there is no object, if there is none, and else places err at the first.
func (j *jsonRows) firstFault(err error) error {
	if j.first.object != "" || len(j.sample) == 0 {
		return &LineError{max(j.first.line, 1), err}
	}
	for _, s := range j.sample {
		if s.fault != nil {
			return &LineError{s.line, s.fault}
		}
	}
	return &LineError{j.sample[0].line, errors.New("there are no messages")}
}

func (j *jsonRows) chooseFields(options Options) (err error) {
	if d, isDialect := j.objects.(dialect); isDialect {
		options = d.settle(options)
	}
	j.dump = findDump(j.fields, j.objects)
	if j.dump != nil && j.dump.time == "ts" && j.known["ts"] && options.Arrival == "" && !strings.EqualFold(options.Time, "ts") {
		options.Arrival = "ts"
	}
	if options.DecimalMark == "" {
		options.DecimalMark = "."
	}
	if j.parser, err = newRowParser(header{names: j.names, nested: true}, ',', options); err != nil {
		return err
	}
	j.used, j.cells = j.parser.columns(), make([]string, len(j.names))
	for _, times := range []*timeColumn{j.parser.arrival, j.parser.event} {
		if j.isRecordTime(times) {
			times.fallback = "ms"
		}
	}
	return nil
}

func (j *jsonRows) isRecordTime(times *timeColumn) bool {
	return j.dump != nil && times != nil && j.names[times.index] == j.dump.time
}

// topic returns that of the latest row of a dump.
func (j *jsonRows) topic() string { return j.text(j.object, j.dump.topicField) }

// topicsHaveKeys reports whether the same key in two topics may be two streams.
func (j *jsonRows) topicsHaveKeys() bool {
	isKeyNone := j.parser.keyIsNamed && j.parser.key.index < 0
	return j.dump != nil && j.dump.topicField >= 0 && j.parser.event == nil && !isKeyNone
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
		j.cells[column.index] = ""
		if len(object) <= maxHintedBytes {
			j.cells[column.index] = j.text(object, column.index)
		}
	}
	if j.cells[j.parser.orderedBy] == "" { // a tombstone, or another kind of line in a log
		j.ignored++
		if j.ignored == 1 {
			j.firstIgnored = r.line
		}
		return nil
	}
	r.cells, j.object = j.cells, object
	if j.into == nil || j.dump == nil || j.dump.topicField < 0 {
		return nil
	}
	topic := j.topic()
	if partition := j.parser.partition.index; partition >= 0 {
		j.cells[partition] = topic + " [" + j.cells[partition] + "]"
	}
	r.fault = j.dump.add(j.into.len, topic)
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
	if j.ignored > 0 {
		t.notef("ignoring %s with no %s, the first at line %d", counted(j.ignored, "object"), orderedBy, j.firstIgnored)
	}
	if d, isDialect := j.objects.(dialect); isDialect {
		d.finish(t)
	}
	if j.topicsHaveKeys() {
		if err := j.dump.splitKeys(t); err != nil {
			return err
		}
	}
	if !t.HasArrivals || !j.isRecordTime(j.parser.arrival) && !j.isRecordTime(j.parser.event) {
		t.checkOrder(j.parser.event != nil)
		return nil
	}
	if gjson.Get(j.first.object, "tstype").Str == "create" {
		t.notef("%s is when the producer made each message, so delays on the way to the broker do not show in waits and late times", j.dump.time)
	}
	t.mergePartitions()
	return nil
}
