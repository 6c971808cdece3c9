package trace

import (
	"strings"

	"github.com/tidwall/gjson"
)

// dialect is the output of a tool, turned into JSON objects. A new one is a file with such a type, and an entry in lineDialects.
type dialect interface {
	cutter
	// settle names the columns that the user has not.
	settle(o Options) Options
	// finish adds what the rows do not say.
	finish(t *Trace)
}

// lineDialect is one with a row on each line.
type lineDialect struct {
	fits func(line string) bool
	open func(input *text) dialect
}

var lineDialects = []lineDialect{
	{fits: isPingLine, open: newPingLines},
	{fits: consoleStart.MatchString, open: newConsoleLines},
	{fits: isTimedObject, open: newTimedObjects},
}

// objectsStart is where the objects of a text begin.
type objectsStart struct {
	offset  int
	dialect *lineDialect // nil for JSON itself
}

// open takes the titles, and returns the cutter for the rest.
func (o objectsStart) open(input *text) (titles string, rest cutter) {
	titles = input.take(o.offset)
	if o.dialect != nil {
		return titles, o.dialect.open(input)
	}
	return titles, objects{input}
}

// findObjects returns the kind of object that most of the first lines are, if any is.
func findObjects(start string, options Options) (best objectsStart, found bool) {
	if startsAsJSON.MatchString(start) {
		return best, true
	}
	offset, most := countLines(start, isObjectLine)
	best.offset = offset
	if offset, spans := findSpanningJSON(start); spans && (most == 0 || offset < best.offset) && !isInTable(start, offset, options) {
		best.offset, most = offset, max(most, 1)
	}
	for i, d := range lineDialects {
		if offset, count := countLines(start, d.fits); count > most && !isInTable(start, offset, options) {
			best, most = objectsStart{offset, &lineDialects[i]}, count
		}
	}
	return best, most > 0
}

// isInTable reports whether a header stands above the offset. The rows of a table may look like anything.
func isInTable(start string, offset int, options Options) bool {
	h, score := findHeader(start[:offset], options)
	return score >= leastUsefulScore && h.hasRowBelow(start, options)
}

// findSpanningJSON returns where an array or an indented object starts below titles.
func findSpanningJSON(start string) (offset int, found bool) {
	for line := range strings.Lines(start[:titlesEnd(start)]) {
		opens := line[0] == '[' || strings.TrimRight(line, " \r\n") == "{"
		if opens && startsAsJSON.MatchString(start[offset:]) {
			return offset, true
		}
		offset += len(line)
	}
	return 0, false
}

// countLines looks as far as titles may go, and returns where the first line that fits is.
func countLines(start string, fits func(line string) bool) (first, count int) {
	offset := 0
	for line := range strings.Lines(start[:titlesEnd(start)]) {
		if fits(strings.TrimSpace(line)) {
			count++
			if count == 1 {
				first = offset
			}
		}
		offset += len(line)
	}
	return first, count
}

// objectOf takes names and values in turn, and leaves out the empty values.
func objectOf(members ...string) string {
	object := []byte{'{'}
	for i := 0; i+1 < len(members); i += 2 {
		if members[i+1] == "" {
			continue
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		object = gjson.AppendJSONString(append(gjson.AppendJSONString(object, members[i]), ':'), members[i+1])
	}
	return string(append(object, '}'))
}
