package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/reseq/reseq/engine"
)

// StreamOptions are the Options of a Stream, which reads no arrivals.
type StreamOptions struct {
	Options
	IsLive bool // more may be long in coming, so nothing is read ahead
}

// Stream gives the lines of a table, of JSON Lines or of a text log as they come, in constant memory.
type Stream struct {
	Title  string // what stands above the header or the first row
	Header string // of a table, as it is in the input
	By     Order  // Either for an empty input

	format format
	record record
	parser *rowParser
	log    *logLines     // if that is the format
	topic  func() string // of the latest row, if each topic has its own keys
	times  timeHint
	keys   labels // of the rows in times
}

// Line is a row, which may span lines of text, or else a line between rows.
// Its strings keep 64 KiB or more of the input in memory.
type Line struct {
	Text       string // as it is in the input
	IsRow      bool
	At         engine.Time
	Pos, Count uint64
	Key, Epoch string // by time, Key is the source
	Fault      error  // why it is no row, if it should be one
}

// NewStream reads until the format is known.
func NewStream(r io.Reader, options StreamOptions) (*Stream, error) {
	s, start, err := openStream(r, options)
	// The first lines of a pipe are too few to go by, and a mistake would drop lines as repeats.
	if err == nil && s.By == ByPosition && !options.IsLive {
		s.joinTopicsOfSharedCounter(start, options)
		s.dropKeyOfSharedCounter(start, options)
	}
	return s, err
}

// openStream also returns the whole lines that showed the format.
func openStream(r io.Reader, options StreamOptions) (*Stream, string, error) {
	content, err := unzipped(r)
	if err == nil {
		err = checkUnit(options.TimeUnit)
	}
	if err != nil {
		return nil, "", err
	}
	options.isStream = true
	input, s := newText(Decode(content)), new(Stream)
	lookAhead := readBytes / 2
	if options.IsLive {
		lookAhead = 0
	}
	for tried := -1; ; input.readMore() {
		start, isAll, err := input.start(lookAhead)
		if err != nil {
			return nil, "", &LineError{1, fmt.Errorf("%w; it must be in UTF-8 or have a byte-order mark, and may be gzipped", err)}
		}
		if len(start) == tried && !isAll {
			continue
		}
		tried = len(start)
		if err := s.findFormat(input, start, isAll, options); err != nil {
			return nil, "", err
		}
		if s.format != nil {
			s.By = s.order()
			return s, start[:strings.LastIndexByte(start, '\n')+1], nil
		}
	}
}

// Next overwrites l with the next line, or returns io.EOF. A header that is repeated is left out.
func (s *Stream) Next(l *Line) error {
	r := &s.record
	err := s.format.next(r)
	for err == nil && r.isHeader {
		err = s.format.next(r)
	}
	if err != nil {
		if errors.Is(err, io.EOF) && s.parser != nil {
			return cmp.Or(s.parser.numbers.checkSettled(), err)
		}
		return err
	}
	l.Text, l.IsRow, l.Fault = r.raw, false, nil
	switch {
	case r.cells == nil:
	case s.log != nil && !s.log.isNumeric:
		l.At, l.IsRow = s.log.at, true
	case s.log == nil && isUnknown(cell(r.cells, s.parser.orderedBy)):
	default:
		r.fault = s.parse(r, l)
		l.IsRow = r.fault == nil
	}
	if r.fault != nil {
		l.Fault = &LineError{r.line, r.fault}
	}
	return nil
}

func (s *Stream) parse(r *record, l *Line) error {
	p, row := s.parser, Message{Count: 1}
	p.numbers.line = r.line
	if column, err := p.parseOrder(r.cells, &row); err != nil {
		return p.explain(r.cells, column, err)
	}
	if p.ranges.wrap != 0 && row.Pos>>p.ranges.wrap != 0 {
		return fmt.Errorf("position %d does not fit the %d bits of --wrap", row.Pos, p.ranges.wrap)
	}
	l.At, l.Pos, l.Count = row.Origin, row.Pos, row.Count
	l.Key = ""
	if p.key.index >= 0 {
		l.Key = p.keyOf(r.cells)
	}
	if s.topic != nil {
		l.Key = keyInTopic(s.topic(), l.Key)
	}
	if p.epoch.index >= 0 {
		l.Epoch = label(cell(r.cells, p.epoch.index))
	}
	if p.mayHoldTimes() && len(s.times.rows) < hintRows {
		row.Key, _ = s.keys.number(l.Key) // its limits are those of a whole trace
		s.times.add(row)
	}
	return nil
}

// joinTopicsOfSharedCounter does for the start of a file what Read does for all of it.
func (s *Stream) joinTopicsOfSharedCounter(start string, options StreamOptions) {
	if s.topic == nil {
		return
	}
	sample, _, err := openStream(strings.NewReader(start), options)
	if err != nil || sample.topic == nil {
		return
	}
	topic := sample.topic
	sample.topic = nil
	var rows Trace
	var keys labels
	var d dump
	for l := new(Line); sample.Next(l) == nil; {
		if l.IsRow && l.Count > 0 {
			key, _ := keys.number(l.Key) // the sample is too small to reach a limit
			_ = d.add(rows.len, topic())
			rows.add(Message{Pos: l.Pos, Count: l.Count, Key: key})
		}
	}
	if shared, apart := d.countersOfTopics(&rows); shared > apart {
		s.topic = nil
	}
}

// dropKeyOfSharedCounter does the same for keys.
func (s *Stream) dropKeyOfSharedCounter(start string, options StreamOptions) {
	if s.parser.key.index < 0 || options.key() != "" || options.Statuses != nil {
		return
	}
	sample, _, err := openStream(strings.NewReader(start), options)
	var rows Trace
	var keys labels
	for l := new(Line); err == nil && sample.Next(l) == nil; {
		if l.IsRow && l.Count > 0 {
			key, _ := keys.number(l.Key) // the sample is too small to reach a limit
			rows.add(Message{Pos: l.Pos, Key: key})
		}
	}
	if rows.countsAcrossKeys() {
		s.parser.key.index = -1
	}
}

// Describe says what was taken for what. It is known once a row has been read.
func (s *Stream) Describe() string {
	switch {
	case s.log == nil:
		return s.parser.describe()
	case s.log.isNumeric:
		return "time from " + s.parser.event.describe()
	case s.log.stamps.hasNoDates:
		return "time of day from the start of each line"
	case s.log.stamps.hasNoYears:
		return fmt.Sprintf("time from the start of each line, taking the year for %d", s.log.stamps.near.Year())
	}
	return "time from the start of each line"
}

// GuessedUnit returns the unit in which times are read that show none, and else "".
func (s *Stream) GuessedUnit() string {
	if s.parser == nil || s.parser.event == nil || !s.parser.event.isGuessed {
		return ""
	}
	return s.parser.event.unit
}

// HasNoDates reports whether the times are times of day.
func (s *Stream) HasNoDates() bool { return s.log != nil && s.log.stamps.hasNoDates }

// Columns returns the names in a table's header, joined by its separator, or "".
func (s *Stream) Columns() string {
	t, isTable := s.format.(*table)
	if !isTable {
		return ""
	}
	names := make([]string, width(t.header))
	for i := range names {
		names[i] = cell(t.header, i)
	}
	return strings.Join(names, string(t.separator))
}

// Warning says if the first 1,000 positions, or as many as were read, seem to be times.
func (s *Stream) Warning() string {
	if s.By != ByPosition {
		return ""
	}
	return s.times.warning(s.parser.header[s.parser.orderedBy], false)
}
