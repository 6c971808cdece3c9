package sort

import (
	"bytes"
	"slices"
	"strings"
)

// origin is the file that a line came from.
type origin struct {
	name      string
	hasBanner bool // the line stood under "==> name <==" in the output of tail
}

// labeler makes the output of lines, and shows where they came from: with --label by a name
// before each, and else, for the output of tail, by a banner wherever the file changes.
type labeler struct {
	labels    bool
	separator string // of a table that takes the labels as a column; else a tab follows them
	banner    string // the name in the latest

	heads     map[string]bool // the titles and the like that have been written
	hasHeader bool
}

// appendHeads adds the titles of tables, their header, and what stands below it. What they have in common is added once.
func (l *labeler) appendHeads(output []byte, openings []*opening) []byte {
	if l.heads == nil {
		l.heads = map[string]bool{}
	}
	addOnce := func(o *opening, place, text string) {
		if same := place + strings.ReplaceAll(text, "\r", ""); !l.heads[same] {
			l.heads[same] = true
			output = l.append(output, o.from, []byte(text))
		}
	}
	table := slices.IndexFunc(openings, func(o *opening) bool { return o.Header != "" })
	addsHeader := table >= 0 && !l.hasHeader
	if addsHeader && !slices.ContainsFunc(openings, func(o *opening) bool { return !o.IsEmpty && !o.takesAColumn() }) {
		l.separator = openings[table].Separator
	}
	for _, o := range openings {
		addOnce(o, "above", o.Title)
	}
	if addsHeader {
		l.hasHeader = true
		from := openings[table].from
		if l.labels && l.separator != "" {
			from = &origin{name: "file"}
		}
		output = l.append(output, from, []byte(openings[table].Header))
	}
	for _, o := range openings {
		addOnce(o, "below", o.below)
	}
	return output
}

// takesAColumn reports whether the input is a table that stays one with a cell before each row.
func (o *opening) takesAColumn() bool {
	return slices.Contains([]string{",", ";", "\t"}, o.Separator) && !strings.HasPrefix(o.Header, "#")
}

// append adds whole lines, or rows of a table, to the output.
func (l *labeler) append(output []byte, from *origin, text []byte) []byte {
	switch {
	case l.labels && l.separator != "":
		return l.appendRows(output, from.name, text)
	case l.labels:
		for line := range bytes.Lines(text) {
			output = append(append(output, from.name...), '\t')
			output = append(output, line...)
		}
		return output
	}
	needsBanner := (from.hasBanner || l.banner != "") && from.name != l.banner
	if needsBanner && len(text) > 0 {
		if l.banner != "" {
			output = append(output, '\n')
		}
		output = append(output, bannerStart+from.name+bannerEnd...)
		l.banner = from.name
	}
	return append(output, text...)
}

// appendRows leaves comments and empty lines as they are, so that they do not become rows.
func (l *labeler) appendRows(output []byte, name string, text []byte) []byte {
	if strings.Contains(name, l.separator) || strings.Contains(name, `"`) {
		name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	isInCell := false
	for line := range bytes.Lines(text) {
		startsRow := !isInCell && line[0] != '#' && len(bytes.TrimRight(line, "\r\n")) > 0
		if startsRow {
			output = append(append(output, name...), l.separator...)
		}
		if startsRow || isInCell {
			isInCell = endsInQuotes(line, l.separator[0], isInCell)
		}
		output = append(output, line...)
	}
	return output
}

// endsInQuotes reports whether a quoted cell goes on after the line. A quote amid a cell, as in 5" disk, opens none.
func endsInQuotes(line []byte, separator byte, isInQuotes bool) bool {
	mayOpen := true
	for _, c := range line {
		switch {
		case c == '"' && (isInQuotes || mayOpen):
			isInQuotes, mayOpen = !isInQuotes, true // a doubled quote closes and opens
		case c != ' ':
			mayOpen = c == separator
		}
	}
	return isInQuotes
}
