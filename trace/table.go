package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// ruling is what a database shell or Markdown puts around a table: lines, fences and footers.
var ruling = regexp.MustCompile(`^([-+:=─-╿ ]+|\x60{3}\w*|\(\d+ rows?\)|\d+ rows? in set.*|Time: [\d.]+ ms.*)$`)

// table is the format of CSV and its kin.
type table struct {
	heading
	input  *text
	parser *rowParser
	cells  []string

	// A row with quotes is left to package csv, which reads it through Read.
	quoted       *csv.Reader
	given, end   int // of the input's rest: what Read has given, and the end of that line
	swallowsRows bool
}

// newTable takes an input that stands at the header.
func newTable(input *text, h heading, options Options) (t *table, err error) {
	t = &table{heading: h, input: input}
	if t.parser, err = newRowParser(header{names: h.header}, h.separator, options); err != nil {
		return nil, &LineError{h.line, err}
	}
	t.quoted = newCSVReader(t, h.separator)
	t.quoted.ReuseRecord = true
	return t, nil
}

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true // logs hold JSON in bare cells
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

func (t *table) next(r *record) (err error) {
	t.given, t.swallowsRows = 0, false
	var cells []string
	if t.end, err = t.input.lineEnd(0); err == nil && strings.IndexByte(t.input.rest[:t.end], '"') < 0 {
		cells = t.split(t.input.rest[:t.end])
	} else if err == nil {
		cells, err = t.quoted.Read()
	}
	if errors.Is(err, errTooLong) {
		err = errors.New("the row is longer than 16 MiB, or a quote is not closed")
	}
	if err != nil {
		return atLine(t.input.line, err)
	}
	*r = record{line: t.input.line}
	r.raw = t.input.take(t.end)
	if !t.parser.isOrdered(cells) && (!t.swallowsRows || r.raw[0] == '#') {
		cells[0] = strings.TrimPrefix(cells[0], "\ufeff") // joined files repeat it, and the header
		r.isHeader = slices.EqualFunc(cells, t.header, func(a, b string) bool { return strings.Trim(a, `"`) == b })
		if r.isHeader || t.isDecoration(cells) {
			return nil
		}
	}
	r.fault = t.check(cells)
	if r.fault == nil {
		r.cells = cells
	}
	return nil
}

// split does what package csv would do with a line that has no quotes, several times as fast.
func (t *table) split(line string) []string {
	line, separator := strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"), string(t.separator)
	t.cells = t.cells[:0]
	for more := true; more; {
		if t.separator != '\t' && line != "" && (line[0] <= ' ' || line[0] > unicode.MaxASCII) {
			line = strings.TrimLeftFunc(line, unicode.IsSpace)
		}
		var cell string
		cell, line, more = strings.Cut(line, separator)
		t.cells = append(t.cells, cell)
	}
	return t.cells
}

// Read gives no more than a line, so that the reader of CSV takes no more than a row.
func (t *table) Read(p []byte) (int, error) {
	if t.given == t.end {
		end, err := t.input.lineEnd(t.end)
		if err != nil {
			return 0, err
		}
		if line := t.input.rest[t.end:end]; !strings.Contains(line, `"`) && t.looksLikeRow(line) {
			t.swallowsRows = true
			return 0, io.EOF
		}
		t.end = end
	}
	n := copy(p, t.input.rest[t.given:t.end])
	t.given += n
	return n, nil
}

func (t *table) check(cells []string) error {
	switch {
	case len(cells) > len(t.header) && !isEmpty(cells[len(t.header):]):
		return fmt.Errorf("the row has %d cells and the header has %d; quote a cell that holds %q", len(cells), len(t.header), t.separator)
	case t.separator == ' ' && width(cells) < width(t.header):
		return fmt.Errorf("the row has %d cells and the header has %d, and spaces do not show which is empty; save the table as CSV", width(cells), width(t.header))
	case t.swallowsRows || t.given > 0 && slices.ContainsFunc(cells, t.holdsRows):
		return errors.New("a quote is not closed where its cell ends, and swallows the rows below it")
	}
	return nil
}

// holdsRows reports whether a cell that spans lines has one that looks like a row.
func (t *table) holdsRows(cell string) bool {
	_, rest, _ := strings.Cut(cell, "\n")
	for line := range strings.Lines(rest) {
		if t.looksLikeRow(line) {
			return true
		}
	}
	return false
}

func (t *table) looksLikeRow(line string) bool {
	cells := t.cellsOf(line)
	return len(cells) > 1 && t.parser.isOrdered(cells)
}

// isDecoration recognises empty rows, comments and rulings.
func (t *table) isDecoration(cells []string) bool {
	isSheetError := len(cells[0]) > 1 && cells[0] == strings.ToUpper(cells[0]) && unicode.IsLetter(rune(cells[0][1])) && len(cells) == len(t.header) // #N/A
	return isEmpty(cells) || ruling.MatchString(strings.Join(cells, " ")) || strings.HasPrefix(cells[0], "#") && !isSheetError
}

// width counts the cells up to the last that is not empty.
func width(cells []string) int {
	n := len(cells)
	for n > 0 && cells[n-1] == "" {
		n--
	}
	return n
}

func isEmpty(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}
