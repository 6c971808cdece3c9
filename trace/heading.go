package trace

import "strings"

var separators = []rune{',', ';', '\t', '|', '│', ' '}

// leastUsefulScore is that of the least likely header that has a wanted column.
const leastUsefulScore = 3

// heading is a table's header row: where it stands, and how its cells are separated.
type heading struct {
	line      int
	offset    int
	separator rune
	header    []string
}

// titlesEnd returns the end of the last line on which a header or a first object may start.
func titlesEnd(start string) (offset int) {
	for range maxTitleLines + 1 {
		length := strings.IndexByte(start[offset:], '\n')
		if length < 0 {
			return len(start)
		}
		offset += length + 1
	}
	return offset
}

// findHeader returns the line and separator that show the most wanted columns, or failing
// that the most cells, so that the error can list them. The score of an empty file is 0.
func findHeader(start string, options Options) (best heading, bestScore int) {
	line, offset := 0, 0
	for text := range strings.Lines(start[:titlesEnd(start)]) {
		line++
		for _, separator := range separators {
			h := heading{line: line, offset: offset, separator: separator}
			h.header = h.cellsOf(text)
			if h.header == nil || len(words(text)) == 0 {
				continue
			}
			score := h.score(options)
			if options.isStream && score >= leastUsefulScore && h.hasRowBelow(start, options) {
				score++
			}
			if score > bestScore {
				best, bestScore = h, score
			}
		}
		offset += len(text)
	}
	return best, bestScore
}

func (h heading) cellsOf(line string) []string {
	cells, err := newCSVReader(strings.NewReader(line), h.separator).Read()
	if err != nil {
		return nil
	}
	return cells
}

// hasRowBelow tells a header from a title that happens to have a column's name.
func (h heading) hasRowBelow(start string, options Options) bool {
	_, below, _ := strings.Cut(start[h.offset:], "\n")
	for line := range strings.Lines(below) {
		if len(words(line)) == 0 || line[0] == '#' {
			continue
		}
		if len(h.cellsOf(line)) == len(h.header) || strings.Count(line, `"`)%2 == 1 {
			return options.Statuses != nil || strings.ContainsAny(line, "0123456789")
		}
	}
	return false
}

func (h heading) score(options Options) int {
	has := func(r role) bool { return len(r.candidates(header{names: h.header})) > 0 }
	wanted, order := 0, orderRole(options)
	for _, r := range []role{order, arrivalRole(options)} {
		if has(r) {
			wanted++
		}
	}
	if wanted == 0 && options.isStream && order.given == "" && has(eventRole) {
		wanted = 1
	}
	needsNoArrivals := options.Time != "" || options.isStream
	switch {
	case h.separator == ' ' && wanted == 2:
		return 20
	case h.separator == ' ' && needsNoArrivals && order.given != "" && has(order):
		return leastUsefulScore
	case h.separator == ' ': // any sentence splits at spaces
		return 0
	case len(h.header) == 1:
		return 10*wanted + 1
	}
	return 10*wanted + 2
}
