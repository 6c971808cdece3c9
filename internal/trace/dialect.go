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

// findObjects returns the kind of object that most of the first lines are, if any is.
func findObjects(start string, options Options) (best objectsStart, found bool) {
	if startsAsJSON.MatchString(start) {
		return best, true
	}
	offset, most := countLines(start, isObjectLine)
	best.offset = offset
	for i, d := range lineDialects {
		offset, count := countLines(start, d.fits)
		if count <= most {
			continue
		}
		// The rows of a table may look like anything.
		if h, score := findHeader(start[:offset], options); score < leastUsefulScore || !h.hasRowBelow(start, options) {
			best, most = objectsStart{offset, &lineDialects[i]}, count
		}
	}
	return best, most > 0
}

// countLines looks as far as titles may go, and returns where the first line that fits is.
func countLines(start string, fits func(line string) bool) (first, count int) {
	above, offset := 0, 0
	for line := range strings.Lines(start) {
		if above > maxTitleLines {
			break
		}
		if fits(strings.TrimSpace(line)) {
			if count++; count == 1 {
				first = offset
			}
		}
		above, offset = above+1, offset+len(line)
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
