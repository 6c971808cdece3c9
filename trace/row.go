package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// rowParser turns the cells of a row into a Message.
type rowParser struct {
	header    []string
	orderedBy int      // the column of positions, or of event times
	statuses  []string // in order, if they stand for the positions
	rowTimes
	size   int // -1 if absent
	ranges rangeColumn
	hint   rangeHint
	times  timeHint
	ending sessionEnd

	key, epoch, partition, worker labelColumn
	moreKeys                      []int // the columns that make up the key with the first

	ignored, firstIgnored int // rows with no position, and the line of the first

	keyIsNamed bool
	numbers    numbers
}

// labelColumn holds names.
type labelColumn struct {
	index int // -1 if absent
	labels
}

func newRowParser(h header, separator rune, o Options) (p *rowParser, err error) {
	if o, err = settleOrder(h, o); err != nil {
		return nil, err
	}
	p = &rowParser{header: h.names, statuses: o.Statuses, keyIsNamed: o.key() != ""}
	if p.numbers, err = newNumbers(o.DecimalMark, separator); err != nil {
		return nil, err
	}
	find := func(index *int, r role, required bool) (err error) {
		*index, err = r.find(h, required)
		return err
	}
	if err := cmp.Or(
		find(&p.orderedBy, orderRole(o), true), find(&p.size, role{name: "size", given: o.Size}, false),
		find(&p.key.index, keyRole(o), false), find(&p.epoch.index, role{name: "epoch", given: o.Epoch}, false),
		find(&p.partition.index, labelRole("partition", o.Partition), false), find(&p.worker.index, labelRole("worker", o.Worker), false),
	); err != nil {
		return nil, err
	}
	if err := p.findMoreKeys(h, o); err != nil {
		return nil, err
	}
	isKeyedByPartition := p.key.index == p.partition.index || slices.Contains(p.moreKeys, p.partition.index)
	if o.isStream {
		p.partition.index, p.worker.index = -1, -1
	}
	if o.Time != "" {
		p.ranges.index = -1
		return p, p.findEventTimes(h, p.orderedBy, o)
	}
	if p.key.index >= 0 && !isKeyedByPartition && strings.EqualFold(strings.TrimSpace(h.names[p.orderedBy]), "offset") {
		return nil, errors.New("an offset counts all messages of a partition, so it is never a key's position; name the sender's own number with --position")
	}
	if p.ranges, err = findRangeColumn(h, p.orderedBy, o); err != nil {
		return nil, err
	}
	if o.isStream {
		return p, nil
	}
	if err := p.findTimes(h, o); err != nil {
		return nil, err
	}
	if o.Count+o.Last == "" && o.Statuses == nil {
		p.hint = newRangeHint(len(h.names), p.columns())
	}
	return p, nil
}

// columns returns those that are read.
func (p *rowParser) columns() []int {
	used := []int{p.orderedBy, p.ranges.index, p.size, p.key.index, p.epoch.index, p.partition.index, p.worker.index}
	used = append(used, p.moreKeys...)
	for _, times := range []*timeColumn{p.arrival, p.origin} {
		if times != nil {
			used = append(used, times.index)
		}
	}
	return slices.DeleteFunc(used, func(index int) bool { return index < 0 })
}

func (p *rowParser) add(cells []string, line int, into *Trace) error {
	if into.len == maxRows {
		return errTooManyRows
	}
	p.numbers.line = line
	var row Message
	column, err := p.parse(cells, into.len, &row)
	if err != nil && column == p.orderedBy && label(cell(cells, column)) == "" { // such as a control packet
		p.ignored, p.firstIgnored = p.ignored+1, cmp.Or(p.firstIgnored, line)
		return nil
	}
	if err != nil {
		return p.explain(cells, column, err)
	}
	into.add(row)
	p.hint.add(cells, row)
	p.times.add(row)
	p.ending.add(row, line)
	return nil
}

// explain names the cell at fault, unless the column is -1.
func (p *rowParser) explain(cells []string, column int, err error) error {
	switch {
	case column < 0:
		return err
	case cell(cells, column) == "":
		return fmt.Errorf("column %s is empty", quote(p.header[column]))
	}
	return fmt.Errorf("%s in column %s %w", quote(cell(cells, column)), quote(p.header[column]), err)
}

func cell(cells []string, column int) string {
	if column >= len(cells) {
		return ""
	}
	return strings.TrimSpace(cells[column])
}

// parseOrder reads a row's event time, or its position and count. With an error it returns the column at fault.
func (p *rowParser) parseOrder(cells []string, row *Message) (column int, err error) {
	if p.event != nil {
		row.Origin, err = p.event.parse(cell(cells, p.orderedBy), &p.numbers)
	} else {
		row.Pos, err = p.parsePosition(cell(cells, p.orderedBy))
	}
	if err != nil {
		return p.orderedBy, err
	}
	if p.ranges.index >= 0 {
		row.Count, err = p.ranges.parse(cell(cells, p.ranges.index), row.Pos, &p.numbers)
	}
	return p.ranges.index, err
}

// parse reads the row that has n rows before it. With an error it returns the column at fault, or -1.
func (p *rowParser) parse(cells []string, n int, row *Message) (column int, err error) {
	if column, err := p.parseOrder(cells, row); err != nil {
		return column, err
	}
	if isHeartbeat := p.ranges.index >= 0 && row.Count == 0; p.size >= 0 && !isHeartbeat {
		if row.Size, err = p.parseSize(cell(cells, p.size)); err != nil {
			return p.size, err
		}
	}
	if p.key.index >= 0 {
		if row.Key, err = p.key.number(p.keyOf(cells)); err != nil {
			return p.key.index, err
		}
	}
	numbers := [...]*uint32{&row.Epoch, &row.Partition, &row.Worker}
	for i, c := range [...]*labelColumn{&p.epoch, &p.partition, &p.worker} {
		if c.index >= 0 {
			if *numbers[i], err = c.number(label(cell(cells, c.index))); err != nil {
				return c.index, err
			}
		}
	}
	return p.parseTimes(cells, n, &p.numbers, row)
}

// isOrdered reports whether a row seems to have a position or an event time, without reading it.
func (p *rowParser) isOrdered(cells []string) bool {
	text := cell(cells, p.orderedBy)
	if p.statuses != nil {
		return p.statusIndex(text) >= 0
	}
	return text != "" && isDigit(text[0])
}

func (p *rowParser) statusIndex(text string) int {
	return slices.IndexFunc(p.statuses, func(status string) bool { return strings.EqualFold(status, text) })
}

func (p *rowParser) parsePosition(text string) (uint64, error) {
	if p.statuses != nil {
		if index := p.statusIndex(text); index >= 0 {
			return uint64(index), nil
		}
		return 0, errors.New("is not in --order, which has " + list(p.statuses))
	}
	n, err := p.numbers.parse(text, 0)
	switch {
	case errors.Is(err, errTooLarge):
		return 0, errors.New("is above the highest position, 2^64-1")
	case errors.Is(err, errNotNumber) && isDate(text):
		return 0, errors.New("is a date, and a position counts up by one; to order by it, name the column with --time")
	case errors.Is(err, errNotNumber):
		return 0, fmt.Errorf("%w; if it is a status, list them all in turn with --order", err)
	case err != nil:
		return 0, err
	case n.negative && (n.value != 0 || n.rounded):
		return 0, errors.New("is negative; a position counts up from 0 or more")
	case n.rounded && n.ambiguous:
		return 0, errors.New("is not a whole number; if its mark groups thousands, name the other one with --decimal-mark")
	case n.rounded:
		return 0, errors.New("is not a whole number")
	}
	return n.value, nil
}

func (p *rowParser) parseSize(text string) (uint32, error) {
	n, err := p.numbers.parse(text, 0)
	if err == nil && (n.negative || n.rounded || n.value > maxSize) {
		err = errors.New("is not a whole number of bytes below 256 MiB")
	}
	return uint32(n.value), err
}

// label takes the ways in which a database exports NULL as empty.
func label(cell string) string {
	if cell == `\N` || strings.EqualFold(cell, "null") {
		return ""
	}
	return cell
}

// finish gives the trace what the rows have in common.
func (p *rowParser) finish(t *Trace) error {
	if t.len == 0 {
		return &LineError{p.firstIgnored, fmt.Errorf("column %s is empty in every row", quote(p.header[p.orderedBy]))}
	}
	t.Keys, t.Partitions, t.Workers, t.Epochs, t.HasSizes = p.key.names, p.partition.names, p.worker.names, len(p.epoch.names), p.size >= 0
	t.HasCounts, t.HasArrivals = p.ranges.index >= 0, p.arrival != nil
	t.hasEventTimes, t.ByTime = p.event != nil, p.event != nil
	t.emptyEpoch, t.hasEmptyEpoch = p.epoch.numbers[""]
	keyColumn := p.key.index
	if !p.keyIsNamed && p.event == nil && p.statuses == nil && t.countsAcrossKeys() {
		t.Keys, t.key, p.key.index = nil, series[uint32]{}, -1
	}
	t.Notes = append(append(t.Notes, p.describe()), p.notes...)
	if p.ignored > 0 {
		t.notef("ignoring %s with no %s, the first at line %d", counted(p.ignored, "row"), quote(p.header[p.orderedBy]), p.firstIgnored)
	}
	if keyColumn != p.key.index {
		t.notef("the positions count across keys, so they are taken as one stream; for an order by key, add --key %s", quote(p.header[keyColumn]))
	}
	if c, found := p.hint.find(p.header, p.ranges.wrap); found {
		t.notef("column %s fits the steps between the positions; if rows are ranges or heartbeats, the figures are wrong without --%s %[1]s", quote(p.header[c.index]), c.flag())
	} else if warning := p.times.warning(p.header[p.orderedBy], t.HasArrivals); warning != "" && p.mayHoldTimes() {
		t.Notes, t.TimesAsPositions = append(t.Notes, warning), quote(p.header[p.orderedBy])
	}
	if p.ending.line != 0 && !p.ending.isRanged && !p.ranges.isLast {
		t.notef("warning: line %d is taken to cover %d positions; if that count ends a MoldUDP64 session, the figures are wrong until it is changed to 0", p.ending.line, sessionEndCount)
	}
	t.Columns = p.describe()
	return p.numbers.checkSettled()
}

// mayHoldTimes reports whether the positions are read as a plain counter.
func (p *rowParser) mayHoldTimes() bool {
	return p.event == nil && p.statuses == nil && p.ranges.index < 0
}

func (p *rowParser) describe() string {
	text, key := "position from "+quote(p.header[p.orderedBy]), "key"
	if p.event != nil {
		text, key = "event time from "+p.event.describe(), "source"
	}
	if p.arrival != nil {
		text += ", arrival from " + p.arrival.describe()
	} else if p.period > 0 {
		text += fmt.Sprintf(", a row every %v", p.period)
	}
	if p.origin != nil {
		text += ", origin from " + p.origin.describe()
	}
	names := [...]string{p.ranges.flag(), key, "epoch", "size", "partition", "worker"}
	for i, index := range [...]int{p.ranges.index, p.key.index, p.epoch.index, p.size, p.partition.index, p.worker.index} {
		if index >= 0 {
			text += ", " + names[i] + " from " + quote(p.header[index])
		}
		if names[i] == key {
			for _, more := range p.moreKeys {
				text += " and " + quote(p.header[more])
			}
		}
	}
	return text
}
