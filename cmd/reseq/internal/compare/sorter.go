package compare

import (
	"fmt"
	"io"

	"github.com/reseq/reseq/bench"
	"github.com/reseq/reseq/cmd/reseq/internal/format"
	"github.com/reseq/reseq/cmd/reseq/internal/replay"
	"github.com/reseq/reseq/scenarios"
)

// Rivals says what the sorter is measured against.
const Rivals = `The heap, the slice and the B-tree are bare queues, with no watermark, limits or
statistics. They are told at no cost what to drop and how far to send.`

// newSorterTrial takes its figures from a replay, which audits the sorter's output.
func (s *sized) newSorterTrial(source *scenarios.Source, minMessages int) (*bench.Trial, scenarios.Result, error) {
	trial, err := s.newEventTimeTrial(source, source.SorterConfig(), minMessages)
	if err != nil {
		return nil, scenarios.Result{}, err
	}
	result, err := replay.Run(source, nil)
	return trial, result, err
}

// PrintByTime is Print for the sorter and its rivals.
func (m Method) PrintByTime(w io.Writer) error {
	_, err := fmt.Fprintf(w, "%s\n%s Push times come\nfrom a pass of their own, and include %v for reading the clock.\n\n", m, Rivals, m.ClockCost)
	return err
}

// Handicap names the settings that only the sorter pays for, or returns "".
func (r *Result) Handicap() string {
	if !r.byTime {
		return ""
	}
	c, o := r.Source.SorterConfig(), r.Replay.Sorter
	var work []string
	add := func(isUsed bool, name string) {
		if isUsed {
			work = append(work, name)
		}
	}
	add(o.Announced > 1, format.Count(o.Announced)+" sources")
	add(c.MaxWait > 0, "the max wait")
	add(o.SentFull > 0, "the capacity")
	add(c.IdleTimeout > 0, "the idle timeout")
	add(c.MaxAhead > 0, "max ahead")
	if work == nil {
		return ""
	}
	return "Only the sorter pays for " + listed(work) + "; the others would be slower with that."
}
