package trace

import (
	"errors"
	"fmt"
	"io"

	"github.com/reseq/reseq/trace/internal/capture"
)

func readCapture(r io.Reader, options Options, into *Trace) error {
	if options.namesColumns() {
		return errors.New("a capture has no columns to name: its positions are RTP sequence numbers, and its keys SSRCs")
	}
	packets, err := capture.Open(r)
	if err != nil {
		return err
	}
	return into.collectCapture(packets)
}

// collectCapture fills the trace with the streams of RTP, which only the whole capture shows.
func (t *Trace) collectCapture(packets *capture.Reader) error {
	c, err := capture.Collect(packets, maxRows, t.rowOrder == FileOrder)
	if err != nil {
		return err
	}
	if len(c.Keys) > maxLabels {
		return fmt.Errorf("there are more than %d million RTP streams", maxLabels/1_000_000)
	}
	for p, label := range c.Packets() {
		t.add(Message{Pos: uint64(p.Sequence), Count: 1, Origin: p.At, Arrival: p.At, Key: label.Key, Epoch: label.Epoch, Size: uint32(p.Size)})
	}
	t.Keys, t.Epochs = c.Keys, c.Epochs
	t.HasSizes, t.HasArrivals = true, true
	t.Wrap = 16
	t.Columns = capture.Description
	t.Notes = append(t.Notes, c.Notes...)
	if c.LacksTimes {
		t.Doubt = "the capture has packets that were stored with no time"
	}
	t.takeAsRecorded()
	return nil
}
