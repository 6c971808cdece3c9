package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/reseq/reseq/engine"
)

// rowParser turns the cells of a row into a Row.
type rowParser struct {
	header          []string
	position        int
	arrival, origin *timeColumn // nil if absent
	originIsNamed   bool
	key, epoch      labelColumn
	size            int // -1 if absent
	period          time.Duration
	numbers         numbers
}

// labelColumn holds names.
type labelColumn struct {
	index int // -1 if absent
	labels
}

func newRowParser(t table, options Options) (p *rowParser, err error) {
	p = &rowParser{header: t.header, period: options.Period, originIsNamed: options.Origin != ""}
	if p.numbers, err = newNumbers(options.DecimalMark, t.separator); err != nil {
		return nil, err
	}
	if p.position, err = positionRole(options).find(t.header, true); err != nil {
		return nil, err
	}
	for index, r := range map[*int]role{&p.key.index: {name: "key", given: options.Key}, &p.epoch.index: {name: "epoch", given: options.Epoch}, &p.size: {name: "size", given: options.Size}} {
		if *index, err = r.find(t.header, false); err != nil {
			return nil, err
		}
	}
	if p.arrival, err = findTimeColumn(arrivalRole(options), t.header, options.TimeUnit); err != nil {
		return nil, err
	}
	switch {
	case p.arrival == nil && p.period <= 0:
		return nil, fmt.Errorf("no arrival column among %s; name it with --arrival, or space the rows with --period", list(t.header))
	case p.arrival != nil && p.period > 0:
		return nil, fmt.Errorf("--period is for a trace with no times, and this one has %s", quote(t.header[p.arrival.index]))
	}
	p.origin, err = findTimeColumn(originRole(options), t.header, options.TimeUnit)
	if p.origin != nil && p.arrival != nil {
		p.origin.unit = cmp.Or(p.origin.unit, p.arrival.unit)
	}
	return p, err
}

// parse reads the row that has n rows before it.
func (p *rowParser) parse(cells []string, line, n int) (row Row, err error) {
	p.numbers.line = line
	cell := func(i int) string {
		if i >= len(cells) {
			return ""
		}
		return strings.TrimSpace(cells[i])
	}
	fail := func(i int, err error) (Row, error) {
		if cell(i) == "" {
			return row, fmt.Errorf("column %s is empty", quote(p.header[i]))
		}
		return row, fmt.Errorf("%s in column %s %w", quote(cell(i)), quote(p.header[i]), err)
	}
	if row.Pos, err = p.parsePosition(cell(p.position)); err != nil {
		return fail(p.position, err)
	}
	if p.arrival == nil {
		if int64(n) > math.MaxInt64/int64(p.period) {
			return row, errors.New("at this --period the trace would last more than 292 years")
		}
		row.Arrival = engine.Time(n) * engine.Time(p.period)
	} else if row.Arrival, err = p.arrival.parse(cell(p.arrival.index), &p.numbers); err != nil {
		return fail(p.arrival.index, err)
	}
	if p.key.index >= 0 {
		if row.Key, err = p.key.number(cell(p.key.index)); err != nil {
			return fail(p.key.index, err)
		}
	}
	if p.epoch.index >= 0 {
		if row.Epoch, err = p.epoch.number(cell(p.epoch.index)); err != nil {
			return fail(p.epoch.index, err)
		}
	}
	if p.size >= 0 {
		if row.Size, err = p.parseSize(cell(p.size)); err != nil {
			return fail(p.size, err)
		}
	}
	row.Origin = row.Arrival
	if p.origin != nil && !isUnknown(cell(p.origin.index)) {
		if row.Origin, err = p.origin.parse(cell(p.origin.index), &p.numbers); err != nil && n == 0 && !p.originIsNamed {
			p.origin, row.Origin = nil, row.Arrival // a place, say, and no time
		} else if err != nil {
			return fail(p.origin.index, err)
		}
	}
	return row, nil
}

func (p *rowParser) parsePosition(text string) (uint64, error) {
	n, err := p.numbers.parse(text, 0)
	switch {
	case errors.Is(err, errTooLarge):
		return 0, errors.New("is above the highest position, 2^64-1")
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

func isUnknown(cell string) bool {
	if cell != "" && isDigit(cell[0]) {
		return false
	}
	switch strings.ToLower(cell) {
	case "", "-", "na", "n/a", "#n/a", "nan", "null", "none", `\n`:
		return true
	}
	return false
}

// finish gives the trace what the rows have in common.
func (p *rowParser) finish(t *Trace) error {
	t.Keys, t.Epochs, t.HasSizes = p.key.names, len(p.epoch.names), p.size >= 0
	t.Notes = append(t.Notes, p.describe())
	return p.numbers.checkSettled()
}

func (p *rowParser) describe() string {
	text := "position from " + quote(p.header[p.position])
	if p.arrival == nil {
		text += fmt.Sprintf(", a row every %v", p.period)
	} else {
		text += ", arrival from " + p.arrival.describe(p.header)
	}
	if p.origin != nil {
		text += ", origin from " + p.origin.describe(p.header)
	}
	for i, index := range []int{p.key.index, p.epoch.index, p.size} {
		if index >= 0 {
			text += ", " + []string{"key", "epoch", "size"}[i] + " from " + quote(p.header[index])
		}
	}
	return text
}
