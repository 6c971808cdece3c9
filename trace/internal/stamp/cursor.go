package stamp

import "strings"

// cursor reads a text from left to right. A call that fails may have moved it, so a caller tries it on a copy.
type cursor struct {
	text string
	at   int
}

// peek returns the byte that is so far ahead, or 0 past the end.
func (c *cursor) peek(ahead int) byte {
	if c.at+ahead < len(c.text) {
		return c.text[c.at+ahead]
	}
	return 0
}

func (c *cursor) skip(b byte) bool {
	if c.at == len(c.text) || c.text[c.at] != b {
		return false
	}
	c.at++
	return true
}

func (c *cursor) skipText(text string) bool {
	if !strings.HasPrefix(c.text[c.at:], text) {
		return false
	}
	c.at += len(text)
	return true
}

// skipAny passes all bytes that are in set, and returns how many they were.
func (c *cursor) skipAny(set string) int {
	from := c.at
	for c.at < len(c.text) && strings.IndexByte(set, c.text[c.at]) >= 0 {
		c.at++
	}
	return c.at - from
}

// digits passes all digits, and returns how many they were.
func (c *cursor) digits() int {
	count := 0
	for rest := c.text[min(c.at, len(c.text)):]; count < len(rest) && isDigit(rest[count]); {
		count++
	}
	c.at += count
	return count
}

// number reads from least to most digits.
func (c *cursor) number(into *int, least, most int) bool {
	at, value := c.at, 0
	for end := min(at+most, len(c.text)); at < end && isDigit(c.text[at]); at++ {
		value = 10*value + int(c.text[at]-'0')
	}
	isEnough := at-c.at >= least
	c.at, *into = at, value
	return isEnough
}

var powersOfTen = [...]int{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// decimals reads all digits as the fraction of a second, in nanoseconds.
func (c *cursor) decimals() (nanos int) {
	from := c.at
	c.number(&nanos, 0, 9)
	nanos *= powersOfTen[9-(c.at-from)]
	c.digits()
	return nanos
}

func (c *cursor) letters() string {
	from := c.at
	for isLetter(c.peek(0)) {
		c.at++
	}
	return c.text[from:c.at]
}

// name reads one of the names in any case, whole or cut to three letters or more, and numbers them from 1.
func (c *cursor) name(into *int, names []string) bool {
	word := c.letters()
	if len(word) < 3 {
		return false
	}
	for i, name := range names {
		if lower(word[0]) == name[0] && len(word) <= len(name) && strings.EqualFold(word, name[:len(word)]) {
			*into = i + 1
			return true
		}
	}
	return false
}

// goesOn reports whether what was read is only the start of a word, an address or a longer number.
func (c *cursor) goesOn() bool {
	return isWordByte(c.peek(0)) || strings.IndexByte(".:-", c.peek(0)) >= 0 && isWordByte(c.peek(1))
}

// skipColours passes a terminal's escape sequences.
func (c *cursor) skipColours() {
	for c.skipText("\x1b[") {
		c.skipAny("0123456789;")
		c.at = min(c.at+1, len(c.text))
	}
}

func lower(letter byte) byte { return letter | 0x20 }
func isDigit(b byte) bool    { return b-'0' <= 9 }
func isLetter(b byte) bool   { return lower(b)-'a' < 26 }
func isWordByte(b byte) bool { return isDigit(b) || isLetter(b) }
