package trace

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/reseq/reseq/trace/internal/number"
	"github.com/reseq/reseq/trace/internal/text"
)

// A sample ends after this many rows that have a position or a time, or this many records of any kind.
const sampledRows, sampledRecords = 1000, 10_000

func sampledBytes(o Options) int {
	if o.OrderOnly { // many inputs may be open at once
		return 240 << 10
	}
	return 16 << 20
}

// sample is the first rows of an input, read on trial.
type sample struct {
	gathering
	rows *cellRows

	// How many rows seem to have a position or a time, and how many do not.
	ordered, lacking int
	times            map[int][]string // the cells of each column of times
	wholes           []wholeColumn    // of the columns that are not read, those that could hold ranges
}

// takeSample takes nothing from the input. It ends at an error, which is left for whoever reads the rows.
func (p *plan) takeSample(input *text.Input, o Options, seeksRanges bool) (*sample, error) {
	ahead := input.Fork()
	if o.IsLive {
		ahead = input.Arrived()
	}
	ahead.Take(min(p.offset, len(ahead.Rest)))
	rows, err := p.read(ahead, o)
	if err != nil {
		return nil, err
	}
	parser, read := rows.parser, rows.wanted
	s := &sample{rows: rows, times: map[int][]string{}}
	s.Trace = &Trace{HasCounts: parser.ranges.index >= 0, HasArrivals: parser.arrival != nil}
	if seeksRanges {
		s.wholes = otherColumns(len(p.header.names), read)
	}
	var row Row
	for records, bytes := 0, 0; s.len < sampledRows && records < sampledRecords && bytes < sampledBytes(o); records++ {
		rows.wanted = slices.Clip(read)
		for _, c := range s.wholes {
			rows.wanted = append(rows.wanted, c.index)
		}
		if wasRead := rows.next(&row) == nil && s.gather(&row) == nil; !wasRead {
			break
		}
		bytes += len(row.Text)
		if cells := rows.record.Cells; cells != nil {
			s.note(cells, &row)
		}
	}
	return s, nil
}

func (s *sample) note(cells []string, row *Row) {
	parser := s.rows.parser
	if row.Kind == Ordered || parser.isOrdered(cells) {
		s.ordered++
	} else {
		s.lacking++
	}
	for _, times := range parser.timeColumns() {
		s.times[times.index] = append(s.times[times.index], cell(cells, times.index))
	}
	if row.Kind == Ordered {
		s.wholes = keepWholes(s.wholes, cells)
	}
}

// settle completes the options by the names of the columns and by their first values. It takes nothing from the input.
func (p *plan) settle(input *text.Input) error {
	given := p.options
	o, err := settleOrder(p.header, given)
	if err != nil {
		return text.AtLine(p.line, err)
	}
	if o.Time != "" && given.By == Either && !o.OrderOnly {
		p.notef("there is no column of positions, so the order is by time; if there is one, name it with --position")
	}
	p.options = o
	if o.Time == "" && o.Statuses == nil {
		if err := p.judgePositions(input); err != nil {
			return err
		}
	}
	s, err := p.takeSample(input, p.options, false)
	if err != nil {
		return err
	}
	p.firstTimes = s.times
	// Collect goes by all rows. The first lines of a pipe are too few, and a mistake would make repeats of them.
	if o.OrderOnly && !o.IsLive {
		p.shareCounters(s)
	}
	return nil
}

// shareCounters gives up the keys and the topics that the positions count across.
func (p *plan) shareCounters(s *sample) {
	shared, apart := s.topics.countersOfTopics(s.Trace)
	p.topicsShareKeys = shared > apart
	isKeyOfSeveralTopics := len(s.topics.names) > 1 && !p.topicsShareKeys
	if s.rows.keyIsGuessed() && !isKeyOfSeveralTopics && s.countsAcrossKeys() {
		p.ignoresKey = true
	}
}

// judgePositions finds out whether the column of positions holds a counter, the starts of ranges, or something else.
func (p *plan) judgePositions(input *text.Input) error {
	o := p.options
	seeksRanges := o.Count == "" && o.Last == ""
	s, err := p.takeSample(input, o, seeksRanges)
	if err != nil { // if it lacks only arrivals, it may still be read by time
		o.OrderOnly = true
		if s, err = p.takeSample(input, o, false); err != nil {
			return err
		}
	}
	if fit, found := s.findRanges(); found {
		return p.applyRanges(fit)
	}
	if s.HasCounts {
		return nil
	}
	column := s.rows.parser.orderedBy
	name := text.Quote(p.header.names[column])
	switch holdsTimes := s.holdsTimes(p.header.names[column]); {
	case holdsTimes && o.Position != "":
		p.notef("%s is read as positions, as --position says; for an order by its times, use --time", name)
		if s.repeatsPositions() {
			p.doubt = "column " + name + " seems to hold times, so equal values may be different messages as well as copies; order it with --time"
		}
	case o.Position != "":
	case holdsTimes:
		return p.orderByOwnTimes(column, s)
	case !s.isCounter():
		return p.orderByOtherTimes(column, s)
	}
	return nil
}

func (p *plan) orderByOwnTimes(column int, s *sample) error {
	o, name := &p.options, p.header.names[column]
	_, namedUnit := splitUnit(name)
	hasUnit := o.OrderOnly || o.TimeUnit != "" || namedUnit != "" || number.UnitSince1970(strconv.FormatUint(s.pos.at(0), 10)) != ""
	if o.By == ByPosition || !hasUnit {
		return text.AtLine(p.line, fmt.Errorf("column %s seems to hold times; order by them with --time %[1]s, or take them as positions with --position %[1]s", text.Quote(name)))
	}
	o.Time = name
	p.notef("column %s holds times, so the order is by time; to take them as positions, add --position %[1]s", text.Quote(name))
	return nil
}

// orderByOtherTimes is for a column that has a usual name for positions, and no counter.
func (p *plan) orderByOtherTimes(column int, s *sample) error {
	o, name := &p.options, text.Quote(p.header.names[column])
	times := eventRole(false).candidates(p.header.withoutArrival(*o))
	switch {
	case o.By == Either && len(times) == 1:
		o.Time = p.header.names[times[0]]
		p.notef("column %s does not behave as a counter, so the order is by time; to take it as positions, add --position %[1]s", name)
	case !o.OrderOnly && s.ordered > s.lacking: // if it has no numbers, its first cell gives a better error
		return text.AtLine(p.line, fmt.Errorf("column %s does not count up by one; if rows cover several positions, name the column that says so with --count or --last; "+
			"to take the rest as lost, add --position %[1]s; or name a column of times with --time", name))
	}
	return nil
}

// isCounter reports whether the positions of the sample may be a counter's. Offsets in a file are not, nor a field that
// only an odd row has. A counter's values lie side by side, however they are shuffled. If most of them are
// missing, as in one partition of many, a few still follow closely on one another, or else they keep one stride.
func (s *sample) isCounter() bool {
	const leastSteps, closeStep = 8, 8
	var all []uint64
	var steps, closeSteps, neighbours int
	strides := map[uint64]int{0: 0}
	latest := map[uint32]uint64{}
	for row := range s.Rows() {
		if previous, isKnown := latest[row.Key]; isKnown && row.Pos != previous {
			step := max(row.Pos, previous) - min(row.Pos, previous)
			steps++
			strides[step]++
			if step <= closeStep {
				closeSteps++
			}
		}
		latest[row.Key] = row.Pos
		all = append(all, row.Pos)
	}
	slices.Sort(all)
	for i := 1; i < len(all); i++ {
		if all[i]-all[i-1] == 1 {
			neighbours++
		}
	}
	if isRare := s.ordered <= 1 && s.lacking > s.ordered || s.ordered < s.lacking/10; isRare {
		return closeSteps > 0
	}
	keepsStride := 4*slices.Max(slices.Collect(maps.Values(strides))) >= 3*steps
	return steps < leastSteps || 50*closeSteps >= steps || 10*neighbours >= steps || keepsStride
}

func (p *plan) notef(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}
