package snippet

import (
	"github.com/reseq/reseq/cmd/reseq/internal/format"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/bytime"
	"github.com/reseq/reseq/internal/extra"
	"github.com/reseq/reseq/scenarios"
)

// Shape is what a program must provide for in a source's messages, whatever the settings.
type Shape struct {
	Columns string // what the trace's columns were taken for

	HasRanges, HasHeartbeats, HasEpochs bool
	HasSources                          bool // by event time
	// HasOwnFirsts says that the keys or epochs start at different positions. First is where the earliest does.
	HasOwnFirsts bool
	First        uint64
	// HasFades says that the counter went round in a silence, which only the arrival times show.
	HasFades bool
	// SpreadsKeys says that some key is in several partitions.
	SpreadsKeys bool
}

// ShapeOf reads all of a source.
func ShapeOf(source *scenarios.Source) (s Shape) {
	s.Columns = format.Text(extra.ReadingOf(source).Columns)
	if bytime.Is(source) {
		s.HasSources = len(bytime.Announced(source)) > 1
		return s
	}
	started, partitions := false, map[uint32]uint32{}
	for m := range source.Messages {
		if !started {
			started, s.First = true, m.First
		}
		s.HasRanges = s.HasRanges || extra.Covers(source.Counted, m.Count) > 1
		s.HasHeartbeats = s.HasHeartbeats || extra.Covers(source.Counted, m.Count) == 0
		s.HasEpochs = s.HasEpochs || source.Keyed && m.Epoch != 0
		s.HasOwnFirsts = s.HasOwnFirsts || source.Keyed && (m.First != s.First || !source.Config.Join && m.First != source.Config.First)
		if len(source.Partitions) > 1 && source.KeyName(m.Key) != "" {
			before, isKnown := partitions[m.Key]
			s.SpreadsKeys, partitions[m.Key] = s.SpreadsKeys || isKnown && before != m.Partition, m.Partition
		}
	}
	s.HasFades = source.Wrap != 0 && misleadsUnwrapper(source)
	return s
}

// misleadsUnwrapper unwraps as the printed Go does, and looks for a step that differs from the source's.
func misleadsUnwrapper(source *scenarios.Source) bool {
	type stream struct{ key, epoch uint32 }
	type offset struct {
		epoch uint32
		by    uint64
	}
	unwrappers, offsets := map[stream]*engine.Unwrapper{}, map[uint32]offset{}
	for m := range source.Messages {
		s := stream{m.Key, m.Epoch}
		if unwrappers[s] == nil {
			unwrappers[s], _ = engine.NewUnwrapper(source.Wrap) // the width was checked
		}
		now := offset{m.Epoch, unwrappers[s].Position(uint32(m.Pos)) - m.Pos}
		if before, isKnown := offsets[m.Key]; isKnown && before.epoch == now.epoch && before.by != now.by {
			return true
		}
		offsets[m.Key] = now
	}
	return false
}
