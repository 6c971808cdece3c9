package trace

// cursor reads a text from left to right. A call that fails does not move the cursor back, so a caller tries it on a copy.
type cursor struct {
	text string
	at   int
}

// peek returns 0 at the end.
func (c *cursor) peek() byte {
	if c.at < len(c.text) {
		return c.text[c.at]
	}
	return 0
}

func (c *cursor) skip(b byte) bool {
	if c.peek() != b {
		return false
	}
	c.at++
	return true
}

func (c *cursor) skipDigits() bool {
	from, at := c.at, c.at
	for at < len(c.text) && isDigit(c.text[at]) {
		at++
	}
	c.at = at
	return at > from
}

// number reads from least to most digits.
func (c *cursor) number(into *int, least, most int) bool {
	from, at, value := c.at, c.at, 0
	for end := min(from+most, len(c.text)); at < end && isDigit(c.text[at]); at++ {
		value = 10*value + int(c.text[at]-'0')
	}
	c.at, *into = at, value
	return at-from >= least
}

// name reads one of the names of three letters in list, and numbers them from 1.
func (c *cursor) name(into *int, list string) bool {
	for i := 0; i < len(list) && c.at+3 <= len(c.text); i += 3 {
		if c.text[c.at:c.at+3] == list[i:i+3] {
			c.at, *into = c.at+3, i/3+1
			return true
		}
	}
	return false
}
