// Package printable keeps a user's text from acting on a terminal or breaking a line.
package printable

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text quotes the text, if it must.
func Text(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}
