package sort

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

const bannerStart, bannerEnd = "==> ", " <==\n"

// sections reads an input. If that starts with a banner, as the output of tail or head does for several
// files, it leaves out the banners and the empty line before each, and remembers which lines stood under which.
type sections struct {
	input    *bufio.Reader
	isKnown  bool // whether there are banners
	isPlain  bool
	pending  []byte // of the line that is being handed out
	isInLine bool   // pending does not end one
	lines    int    // handed out
	current  section
	coming   []section
	origins  map[string]*origin
}

type section struct {
	from      *origin
	firstLine int // as the reader of rows counts
}

func newSections(name string, input io.Reader) *sections {
	return &sections{input: bufio.NewReader(input), current: section{from: &origin{name: name}}, origins: map[string]*origin{}}
}

// originOf takes the Line of a trace.Row. The lines must be asked for in their order.
func (s *sections) originOf(line int) *origin {
	for len(s.coming) > 0 && s.coming[0].firstLine <= line {
		s.current, s.coming = s.coming[0], s.coming[1:]
	}
	return s.current.from
}

func (s *sections) Read(p []byte) (n int, err error) {
	if !s.isKnown {
		if _, err := s.input.Peek(1); err != nil {
			return 0, err
		}
		s.isKnown, s.isPlain = true, !s.isAt(bannerStart)
	}
	if s.isPlain { // a large read passes the buffer by
		return s.input.Read(p)
	}
	for n < len(p) && err == nil && (n == 0 || len(s.pending) > 0 || s.hasWholeLine()) {
		if len(s.pending) == 0 {
			err = s.readLine()
		}
		copied := copy(p[n:], s.pending)
		n, s.pending = n+copied, s.pending[copied:]
	}
	if len(s.pending) > 0 { // the input will report its end again
		return n, nil
	}
	return n, err
}

// isAt and hasWholeLine look only at what has come, so that they never wait. Tail writes a banner at once.
func (s *sections) isAt(text string) bool {
	arrived, _ := s.input.Peek(s.input.Buffered())
	return bytes.HasPrefix(arrived, []byte(text))
}

func (s *sections) hasWholeLine() bool {
	arrived, _ := s.input.Peek(s.input.Buffered())
	return bytes.IndexByte(arrived, '\n') >= 0
}

func (s *sections) readLine() error {
	line, err := s.input.ReadSlice('\n')
	startsLine := !s.isInLine
	s.isInLine = err != nil
	if errors.Is(err, bufio.ErrBufferFull) {
		err = nil
	}
	switch {
	case startsLine && string(line) == "\n" && s.isAt(bannerStart):
	case startsLine && bytes.HasPrefix(line, []byte(bannerStart)) && bytes.HasSuffix(line, []byte(bannerEnd)):
		name := strings.TrimSuffix(string(line[len(bannerStart):]), bannerEnd)
		if s.origins[name] == nil {
			s.origins[name] = &origin{name: name, hasBanner: true}
		}
		s.coming = append(s.coming, section{from: s.origins[name], firstLine: s.lines + 1})
	default:
		s.pending = line
		if !s.isInLine {
			s.lines++
		}
	}
	return err
}
