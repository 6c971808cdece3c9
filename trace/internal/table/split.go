package table

import (
	"strings"
	"unicode"
)

// splitter cuts rows into cells as package csv does with lazy quotes, which logs need as they hold JSON in bare cells.
// That package copies every row, and takes some 50 bytes for each cell of it, however many there are.
type splitter struct {
	separator string
	most      int // cells; what follows them is left in one more
	cells     []string
}

// split returns cells that are valid until its next call. If the last has a quote that is not closed, isOpen is true.
func (s *splitter) split(row string) (cells []string, isOpen bool) {
	row = strings.TrimSuffix(strings.TrimSuffix(row, "\n"), "\r")
	s.cells = s.cells[:0]
	for hasMore := true; hasMore; {
		mayBePadded := row != "" && (row[0] <= ' ' || row[0] > unicode.MaxASCII)
		if mayBePadded && s.separator != "\t" {
			row = strings.TrimLeftFunc(row, unicode.IsSpace)
		}
		var cell string
		switch {
		case len(s.cells) == s.most:
			cell, hasMore = row, false
		case row != "" && row[0] == '"':
			end := s.closingQuote(row)
			isOpen = end == len(row)
			cell = strings.ReplaceAll(row[1:end], `""`, `"`)
			row, hasMore = strings.CutPrefix(row[min(end+1, len(row)):], s.separator)
		default:
			cell, row, hasMore = s.cut(row)
		}
		s.cells = append(s.cells, cell)
	}
	return s.cells, isOpen
}

// cut is strings.Cut, with less work for the usual separator of one byte.
func (s *splitter) cut(row string) (cell, rest string, found bool) {
	if len(s.separator) > 1 {
		return strings.Cut(row, s.separator)
	}
	if i := strings.IndexByte(row, s.separator[0]); i >= 0 {
		return row[:i], row[i+1:], true
	}
	return row, "", false
}

// closingQuote returns the index of the quote that ends the cell with which the row starts, or else the row's length.
func (s *splitter) closingQuote(row string) int {
	for i := 1; ; i++ {
		next := strings.IndexByte(row[i:], '"')
		if next < 0 {
			return len(row)
		}
		i += next
		switch after := row[i+1:]; {
		case after == "" || strings.HasPrefix(after, s.separator):
			return i
		case after[0] == '"':
			i++
		}
	}
}
