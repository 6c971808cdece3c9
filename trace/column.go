package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// header has the names of the columns. If they are nested, dots separate their parts.
type header struct {
	names  []string
	nested bool
}

// without hides a column from the search for others.
func (h header) without(column int) header {
	h.names = slices.Clone(h.names)
	h.names[column] = ""
	return h
}

// role is a kind of column that a trace may have.
type role struct {
	name  string     // also that of its flag
	given string     // the column that the user named, if any
	usual [][]string // names to look for otherwise, best first
}

func positionRole(o Options) role {
	if o.Statuses != nil {
		return role{"position", o.Position, [][]string{{"position", "status", "state"}, {"event", "eventtype", "type"}}}
	}
	return role{"position", o.Position, [][]string{
		{"position"},
		{"pos", "seq", "seqno", "seqnum", "sequence", "sequenceno", "sequencenumber", "seqid", "sequenceid", "reseqposition"},
	}}
}

func arrivalRole(o Options) role {
	return role{"arrival", o.Arrival, [][]string{
		{"arrival"},
		{"arrivaltime", "arrived", "arrivedat", "received", "receivedat", "receivetime"},
		{"timestamp", "time", "ts", "datetime"},
	}}
}

func originRole(o Options) role {
	return role{"origin", o.Origin, [][]string{{"origintime"}, {"origin"}}}
}

// eventRole prefers the times of the sender to those of the receiver.
var eventRole = func() role {
	arrivals := arrivalRole(Options{}).usual
	return role{name: "time", usual: slices.Concat([][]string{{"eventtime", "origintime"}, arrivals[2]}, arrivals[:2])}
}()

// orderRole is that of the column by which the rows are put in order.
func orderRole(o Options) role {
	if o.Time != "" {
		return role{name: "time", given: o.Time}
	}
	return positionRole(o)
}

// settleOrder finds a column of times for a stream that has no positions, or is not to use them.
func settleOrder(h header, o Options) (Options, error) {
	if !o.isStream || o.By == ByPosition || o.Time+o.Position != "" || o.By == Either && positionRole(o).candidates(h) != nil {
		return o, nil
	}
	column, err := eventRole.find(h, o.By == ByTime)
	if err == nil && column < 0 {
		err = fmt.Errorf("no column of positions or times among %s; name one with --position or --time", list(h.names))
	}
	if err == nil {
		o.Time = strings.TrimSpace(h.names[column])
	}
	return o, err
}

// keyRole is that of the sources, if the order is by time.
func keyRole(o Options) role {
	if o.Time != "" && o.isStream { // in many logs, "source" is a line of code
		return role{name: "source", given: o.Source}
	}
	if o.Time != "" && (o.Source != "" || o.key() == "") {
		return labelRole("source", o.Source)
	}
	return labelRole("key", o.key())
}

func labelRole(name, given string) role { return role{name, given, [][]string{{name}}} }

// candidates returns the columns that fit the role equally well.
func (r role) candidates(h header) []int {
	matching := func(fits func(name string) bool) (found []int) {
		for i, name := range h.names {
			if fits(strings.TrimSpace(name)) {
				found = append(found, i)
			}
		}
		return found
	}
	if r.given != "" {
		if found := matching(func(name string) bool { return name == r.given }); found != nil {
			return found
		}
		if found := matching(func(name string) bool { return slices.Equal(words(name), words(r.given)) }); found != nil {
			return found
		}
		return matching(func(name string) bool { return strings.EqualFold(name, r.given) }) // bdSeq has two words, and BDSEQ one
	}
	parts := []func(string) string{func(name string) string { return name }}
	if h.nested {
		parts = append(parts, func(name string) string { return name[strings.LastIndexByte(name, '.')+1:] })
	}
	for _, part := range parts {
		for _, names := range r.usual {
			if found := matching(func(name string) bool { stem, _ := splitUnit(part(name)); return slices.Contains(names, stem) }); found != nil {
				return found
			}
		}
	}
	return nil
}

// find returns the role's column, or -1 if there is none and none is required.
func (r role) find(h header, required bool) (int, error) {
	switch found := r.candidates(h); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return 0, fmt.Errorf("columns %d, %s, and %d, %s, could both be the %s; choose one with --%s, or rename one",
			found[0]+1, quote(h.names[found[0]]), found[1]+1, quote(h.names[found[1]]), r.name, r.name)
	case r.given != "" && (r.given != "none" || required):
		return 0, fmt.Errorf("no column %s for --%s; the header has %s", quote(r.given), r.name, list(h.names))
	case required:
		return 0, fmt.Errorf("no %s column among %s; name it with --%s", r.name, list(h.names), r.name)
	}
	return -1, nil
}

// words splits a name in any style (arrival_ms, Arrival (ms), arrivalMs) into lower-case words.
func words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// splitUnit returns a name's words joined, less a last word that is a unit of time.
func splitUnit(name string) (stem, unit string) {
	parts := words(name)
	if last := len(parts) - 1; last > 0 {
		if _, isUnit := unitDigits[parts[last]]; isUnit {
			parts, unit = parts[:last], parts[last]
		}
	}
	return strings.Join(parts, ""), unit
}

// quote makes a user's text short, and safe to print on one line.
func quote(text string) string {
	const limit = 60
	if text = strings.TrimSpace(text); len(text) > limit {
		return strconv.Quote(strings.ToValidUTF8(text[:limit], "")) + "…"
	}
	return strconv.Quote(text)
}

func list(header []string) string {
	const limit = 30
	var quoted []string
	for _, name := range header[:min(len(header), limit)] {
		quoted = append(quoted, quote(name))
	}
	if len(header) > limit {
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, ", ")
}
