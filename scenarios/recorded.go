package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"
	"time"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/numbering"
	"github.com/reseq/reseq/internal/outlier"
	"github.com/reseq/reseq/trace"
)

func readTrace(file *os.File, o Options) (opener, error) {
	reading := o.Trace
	switch {
	case o.namesTime():
		reading.By = trace.ByTime
		if err := o.refuseOtherOrder(ByTime); err != nil {
			return nil, err
		}
	case !o.leavesOrderOpen() || o.flagForPositions() != "":
		reading.By, reading.Time = trace.ByPosition, ""
		if err := o.refuseOtherOrder(ByPosition); err != nil {
			return nil, err
		}
	}
	var given Config
	_ = o.given().Apply(&given) // Open has checked them
	reading.Wrap = given.Wrap
	override(&reading.Period, o.Period)
	reading.Written = time.Now()
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		reading.Written = info.ModTime()
	}
	reader, err := trace.Open(file, reading)
	if err != nil {
		return nil, err
	}
	recorded, err := trace.Collect(reader)
	return func(o Options) (*Source, error) { return sourceOf(recorded, o) }, err
}

func sourceOf(recorded *trace.Trace, o Options) (*Source, error) {
	s := &Source{
		Keys: recorded.Keys, Keyed: len(recorded.Keys) > 1 || recorded.Epochs > 1, HasRanges: recorded.HasCounts, Notes: slices.Clip(recorded.Notes),
		Recording: Recording{Columns: recorded.Columns, Partitions: recorded.Partitions, Workers: recorded.Workers, Doubt: recorded.Doubt},
	}
	s.Config.Wrap = recorded.Wrap
	override(&s.Period, o.Period)
	if recorded.ByTime {
		s.Order, s.LacksArrivals = ByTime, !recorded.HasArrivals
	}
	if o.Noise != nil || o.Loss != nil || o.Seed != nil {
		s.Notes = append(s.Notes, "--noise, --loss and --seed do not change a trace")
	}
	if err := o.configure(s); err != nil {
		return nil, err
	}
	if s.Config.MaxBytes > 0 && !recorded.HasSizes {
		return nil, errors.New("--max-bytes needs each message's size; name its column with --size")
	}
	rows := firstRows(recorded, *cmp.Or(o.Messages, new(int64(math.MaxInt64))))
	if s.Order == ByTime {
		s.takeTimes(rows)
		return s, nil
	}
	return s, s.takePositions(rows, o)
}

// firstRows yields the rows up to a number of messages, each with its serial number among those.
func firstRows(recorded *trace.Trace, limit int64) iter.Seq2[int64, trace.Message] {
	return func(yield func(int64, trace.Message) bool) {
		var serial int64
		for row := range recorded.Rows() {
			if row.Count > 0 {
				serial++
			}
			if serial > limit || !yield(serial, row) {
				return
			}
		}
	}
}

func messageOf(serial int64, row trace.Message) Message {
	return Message{
		Pos: row.Pos, Origin: row.Origin, Arrival: row.Arrival, Payload: payload(serial, row.Size), Count: row.Count, IsHeartbeat: row.Count == 0,
		Key: row.Key, Epoch: row.Epoch, Partition: row.Partition, Worker: row.Worker,
	}
}

// takePositions gives the source its messages, with what all the rows show of their numbering.
func (s *Source) takePositions(rows iter.Seq2[int64, trace.Message], o Options) error {
	c := &s.Config
	// Behind a broker, a key that goes back to its beginning is far more likely to be delivered again. So is a status.
	known := numbering.Options{MaxBack: cmp.Or(c.MaxBack, c.MaxJump), IsRedelivered: len(s.Partitions)+len(s.Workers)+len(o.Trace.Statuses) > 0}
	known.HasNoOutliers = c.MaxJump == engine.Unlimited
	if c.Wrap != 0 || o.given().Has("wrap") {
		known.Wrap = new(c.Wrap)
	}
	if o.given().Has("first") {
		known.First = new(c.First)
	}
	found, err := numbering.Find(func(yield func(numbering.Row) bool) {
		for _, row := range rows {
			if !yield(numbering.Row{Key: row.Key, Epoch: row.Epoch, Pos: row.Pos, Count: row.Count, At: row.Arrival}) {
				return
			}
		}
	}, len(s.Keys), known)
	if err != nil {
		return err
	}
	s.Notes = append(s.Notes, found.Notes...)
	c.Wrap, s.FadeSilence = found.Wrap, found.FadeSilence
	if found.Doubt != "" {
		s.Notes = append(s.Notes, found.Doubt+"; they are read as copies")
		s.Doubt = cmp.Or(s.Doubt, found.Doubt+"; if the sender restarts, name its epoch with --epoch or add --max-back with a shorter distance, and otherwise add --max-back unlimited")
	}
	c.First = 0
	if first, isCommon := found.CommonFirst(); isCommon && !c.Join {
		c.First = first
	}
	s.Messages = func(yield func(Message) bool) {
		index := 0
		for serial, row := range rows {
			m, place := messageOf(serial, row), found.Place(index, row.Pos)
			m.Pos, m.First = place.Pos, place.First
			m.Numbering, m.IsOutlier = place.Numbering, place.IsOutlier
			index++
			if !yield(m) {
				return
			}
		}
	}
	return nil
}

// takeTimes gives the source its messages, with the outliers among their times.
func (s *Source) takeTimes(rows iter.Seq2[int64, trace.Message]) {
	outliers := outlier.FindTimes(func(yield func(uint32, engine.Time) bool) {
		for _, row := range rows {
			if !yield(row.Key, row.Origin) {
				return
			}
		}
	}, len(s.Keys), s.Config.MaxAhead)
	if len(outliers) > 0 {
		note := fmt.Sprintf("at row %d the time is %v from those around it, so it is set aside as an outlier", outliers[0].Index+1, outliers[0].Ahead.Abs())
		if len(outliers) > 1 {
			note += fmt.Sprintf(" (the first of %d outliers)", len(outliers))
		}
		s.Notes = append(s.Notes, note)
	}
	s.Messages = func(yield func(Message) bool) {
		left := outliers
		for serial, row := range rows {
			m := messageOf(serial, row)
			if len(left) > 0 && int64(left[0].Index) == serial-1 {
				m.IsOutlier, left = true, left[1:]
			}
			if !yield(m) {
				return
			}
		}
	}
}
