package trace

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var separators = []rune{',', ';', '\t', '|', '│', ' '}

// ruling is what a database shell or Markdown puts around a table: lines, fences and footers.
var ruling = regexp.MustCompile(`^([-+:=─-╿ ]+|\x60{3}\w*|\(\d+ rows?\)|\d+ rows? in set.*|Time: [\d.]+ ms.*)$`)

// table is a header row: where it stands, and how its cells are separated.
type table struct {
	line      int
	offset    int
	separator rune
	header    []string
}

func readTable(input *bufio.Reader, start string, options Options, into *Trace) error {
	t, err := findHeader(start, options)
	if err != nil {
		return err
	}
	parser, err := newRowParser(header{names: t.header}, t.separator, options)
	if err != nil {
		return &LineError{t.line, err}
	}
	if _, err := input.Discard(t.offset); err != nil {
		return err
	}
	if err := t.readRows(input, parser, into); err != nil {
		return err
	}
	if into.len == 0 {
		return &LineError{t.line, errors.New("there are no rows below the header")}
	}
	if err := parser.finish(into); err != nil {
		return err
	}
	into.checkOrder(parser.event != nil)
	return nil
}

// findHeader returns the line and separator that show the most wanted columns,
// or failing that the most cells, so that the error can list them.
func findHeader(start string, options Options) (best table, err error) {
	bestScore, line, offset := 0, 0, 0
	for text := range strings.Lines(start) {
		if line++; line > maxTitleLines {
			break
		}
		for _, separator := range separators {
			cells, err := newCSVReader(strings.NewReader(text), separator).Read()
			if err != nil || len(words(text)) == 0 {
				continue
			}
			if score := headerScore(cells, separator, options); score > bestScore {
				best, bestScore = table{line, offset, separator, cells}, score
			}
		}
		offset += len(text)
	}
	if bestScore == 0 {
		return best, &LineError{1, errors.New("the file is empty")}
	}
	return best, nil
}

func headerScore(cells []string, separator rune, options Options) int {
	wanted := 0
	for _, r := range []role{orderRole(options), arrivalRole(options)} {
		if len(r.candidates(header{names: cells})) > 0 {
			wanted++
		}
	}
	switch {
	case separator == ' ' && wanted < 2: // any sentence splits at spaces
		return 0
	case separator == ' ':
		return 20
	case len(cells) == 1:
		return 10*wanted + 1
	}
	return 10*wanted + 2
}

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true // logs hold JSON in bare cells
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// readRows reads from the header's line to the end.
func (t table) readRows(r io.Reader, parser *rowParser, into *Trace) error {
	limited := &io.LimitedReader{R: r}
	reader := newCSVReader(limited, t.separator)
	reader.ReuseRecord = true
	for line := t.line; ; {
		limited.N = maxRowBytes
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return &LineError{line + 1, err}
		}
		line, _ = reader.FieldPos(0)
		line += t.line - 1
		if limited.N == 0 {
			return &LineError{line, errors.New("the row is longer than 16 MiB, or a quote is not closed")}
		}
		if t.isNoRow(cells, parser) {
			continue
		}
		if err := t.addRow(cells, line, parser, into); err != nil {
			return &LineError{line, err}
		}
	}
}

func (t table) addRow(cells []string, line int, parser *rowParser, into *Trace) error {
	if len(cells) > len(t.header) && !isEmpty(cells[len(t.header):]) {
		return fmt.Errorf("the row has %d cells and the header has %d; quote a cell that holds %q", len(cells), len(t.header), t.separator)
	}
	if t.separator == ' ' && width(cells) < width(t.header) {
		return fmt.Errorf("the row has %d cells and the header has %d, and spaces do not show which is empty; save the table as CSV", width(cells), width(t.header))
	}
	if slices.ContainsFunc(cells, func(cell string) bool { return t.holdsRows(cell, parser) }) {
		return errors.New("a quote is not closed where its cell ends, and swallows the rows below it")
	}
	return parser.add(cells, line, into)
}

// holdsRows reports whether a cell that spans lines has one that looks like a row.
func (t table) holdsRows(text string, parser *rowParser) bool {
	_, rest, _ := strings.Cut(text, "\n")
	for line := range strings.Lines(rest) {
		if cells, err := newCSVReader(strings.NewReader(line), t.separator).Read(); err == nil && len(cells) > 1 && parser.isOrdered(cells) {
			return true
		}
	}
	return false
}

// isNoRow recognises empty rows, comments, rulings, and the header, which joined files repeat.
func (t table) isNoRow(cells []string, parser *rowParser) bool {
	if parser.isOrdered(cells) {
		return false
	}
	cells[0] = strings.TrimPrefix(cells[0], "\ufeff")
	isHeader := slices.EqualFunc(cells, t.header, func(a, b string) bool { return strings.Trim(a, `"`) == b })
	isSheetError := len(cells[0]) > 1 && cells[0] == strings.ToUpper(cells[0]) && unicode.IsLetter(rune(cells[0][1])) && len(cells) == len(t.header) // #N/A
	return isEmpty(cells) || isHeader || ruling.MatchString(strings.Join(cells, " ")) || strings.HasPrefix(cells[0], "#") && !isSheetError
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
