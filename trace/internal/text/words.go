package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Words splits a name in any style (arrival_ms, Arrival (ms), arrivalMs) into lower-case words.
func Words(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !isInWord(r) })
}

// HasWords reports whether a text has a letter or a digit.
func HasWords(text string) bool { return strings.ContainsFunc(text, isInWord) }

func isInWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// Quote makes a user's text short, and safe to print on one line.
func Quote(text string) string {
	const limit = 60
	if text = strings.TrimSpace(text); len(text) > limit {
		return strconv.Quote(strings.ToValidUTF8(text[:limit], "")) + "…"
	}
	return strconv.Quote(text)
}

// List quotes the first few names.
func List(names []string) string {
	const limit = 30
	var quoted []string
	for _, name := range names[:min(len(names), limit)] {
		quoted = append(quoted, Quote(name))
	}
	if len(names) > limit {
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, ", ")
}

// Counted puts a number before a noun, which gets its plural.
func Counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
