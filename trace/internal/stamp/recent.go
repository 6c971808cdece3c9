package stamp

import (
	"strings"

	"github.com/reseq/reseq/engine"
)

// recent is the text around the seconds of the latest time. Most times differ from the one before
// only in their seconds, and then nothing else needs to be read.
type recent struct {
	head   string // empty if there is none to go by
	tail   string
	minute engine.Time
}

// remember takes the text from the start of a time to the last byte that decided how it was read.
func (r *recent) remember(text string, f *fields, end int, at engine.Time) {
	if f.seconds == 0 {
		return
	}
	r.head = text[f.start:f.seconds]
	r.tail = text[f.secondsEnd:end]
	r.minute = at - engine.Time(f.second)*1e9 - engine.Time(f.nanos)
}

// read takes a text that starts with the head, and returns the time and where the tail ends.
func (r *recent) read(text string) (at engine.Time, end int, ok bool) {
	c := cursor{text, len(r.head)}
	tens, ones := c.peek(0)-'0', c.peek(1)-'0'
	if tens > 5 || ones > 9 {
		return 0, 0, false
	}
	c.at += 2
	nanos := 0
	if c.peek(0) == '.' && isDigit(c.peek(1)) {
		c.at++
		nanos = c.decimals()
	} else {
		nanos = c.fraction()
	}
	at = r.minute + engine.Time(10*tens+ones)*1e9 + engine.Time(nanos)
	return at, c.at + len(r.tail), strings.HasPrefix(text[c.at:], r.tail)
}

func (r *recent) starts(text string) bool { return r.head != "" && strings.HasPrefix(text, r.head) }
