package replay

import (
	"bufio"
	"fmt"
	"io"

	"github.com/reseq/reseq/internal/format"
	"github.com/reseq/reseq/scenarios"
)

// Events writes a CSV row for each send, drop and skip.
type Events struct{ out *bufio.Writer }

// NewEvents begins with the header.
func NewEvents(w io.Writer) *Events {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "time_ms,key,event,position,count,reason")
	return &Events{out}
}

// Observe writes one event.
func (w *Events) Observe(e scenarios.Event) error {
	if e.Kind == scenarios.Push {
		return nil
	}
	_, err := fmt.Fprintf(w.out, "%s,,%s,%d,%d,%s\n", format.Millis(e.At), e.Kind, e.Pos, e.Count, e.Reason)
	return err
}

// Finish writes what is buffered.
func (w *Events) Finish() error { return w.out.Flush() }
