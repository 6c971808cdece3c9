package replay

import (
	"encoding/csv"
	"io"
	"strconv"

	"github.com/reseq/reseq/internal/format"
	"github.com/reseq/reseq/scenarios"
)

// Events writes a CSV row for each event but a push.
type Events struct {
	out    *csv.Writer
	source *scenarios.Source
}

// NewEvents begins with the header.
func NewEvents(w io.Writer, source *scenarios.Source) *Events {
	out := csv.NewWriter(w)
	_ = out.Write([]string{"time_ms", "key", "event", "position", "count", "reason"}) // Finish reports a failure
	return &Events{out, source}
}

// Observe writes one event.
func (w *Events) Observe(e scenarios.Event) error {
	if e.Kind == scenarios.Push {
		return nil
	}
	row := [...]string{format.Millis(e.At), format.Cell(w.source.KeyName(e.Key)), string(e.Kind), "", "", ""}
	if e.Kind != scenarios.Crowded {
		row[3] = strconv.FormatUint(e.Pos, 10)
	}
	if e.Count > 0 {
		row[4] = strconv.FormatUint(e.Count, 10)
	}
	if e.Reason != 0 {
		row[5] = e.Reason.String()
	}
	return w.out.Write(row[:])
}

// Finish writes what is buffered.
func (w *Events) Finish() error {
	w.out.Flush()
	return w.out.Error()
}
