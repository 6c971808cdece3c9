package format

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text keeps a user's text from acting on a terminal or breaking a line.
func Text(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

// Line is Text for a whole message, in which it escapes only what it must.
func Line(message string) string {
	var line strings.Builder
	for rest := strings.ReplaceAll(message, "\n", "; "); rest != ""; {
		_, size := utf8.DecodeRuneInString(rest)
		char := Text(rest[:size])
		if len(char) > size {
			char = char[1 : len(char)-1]
		}
		line.WriteString(char)
		rest = rest[size:]
	}
	return line.String()
}

// Key quotes a key, and cuts a long one short.
func Key(key string) string {
	const limit = 60
	if len(key) > limit {
		return strconv.QuoteToGraphic(strings.ToValidUTF8(key[:limit], "")) + "…"
	}
	return strconv.QuoteToGraphic(key)
}

// Cell is Text that a spreadsheet will not take for a formula.
func Cell(text string) string {
	if text = Text(text); strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}
