package eventtime

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/engine/internal/snapshot"
	"github.com/reseq/reseq/internal/heap"
)

var errNotFresh = errors.New("eventtime: Restore needs a new sorter")

// Snapshot writes the sorter's state, and changes nothing. What is sent
// afterwards is sent again by a sorter that is restored from it.
func (s *Sorter[T]) Snapshot(w io.Writer, now engine.Time, values engine.Codec[T]) error {
	s.mustBeIdle()
	x := &s.suspects
	saved := snapshot.Sorter[T]{
		Totals: s.totals, Highest: s.highest, Followed: s.followed, Watermark: s.watermark, LastSent: s.lastSent,
		Held: s.queue.all(), BelowFirst: x.belowFirst,
	}
	for _, list := range []*sourceList[T]{&s.sources.idle, &s.sources.live} {
		for src := list.first(); src != nil; src = list.unlessRoot(src.next) {
			saved.Sources = append(saved.Sources, snapshot.Source{
				Name: src.name, Highest: src.highest, LastSeen: src.lastSeen, Serial: src.serial, Live: src.isLive(),
				InARow: src.inARow, LatestSuspect: src.latestSuspect,
			})
		}
	}
	byArrival := slices.SortedFunc(slices.Values(x.byArrival), func(a, b heap.Item[*suspect[T]]) int { return cmp.Compare(a.Tie, b.Tie) })
	for _, item := range byArrival {
		saved.Suspects = append(saved.Suspects, snapshot.Suspect[T]{Event: item.Value.entry, Source: item.Value.source.name})
	}
	if x.first != nil {
		saved.First = &snapshot.Suspect[T]{Event: x.first.entry, Source: x.first.source.name}
	}
	return saved.Write(w, max(now, s.now), snapshot.Codec[T](values))
}

// Restore gives a new sorter the state of a snapshot, as [engine.Engine.Restore] does. Now stands for the
// time of the snapshot. The config is the sorter's own. After an error, the sorter is as it was.
func (s *Sorter[T]) Restore(r io.Reader, now engine.Time, values engine.Codec[T]) error {
	if s.busy || s.now != earliest || len(s.sources.byName) > 0 {
		return errNotFresh
	}
	var saved snapshot.Sorter[T]
	if err := saved.Read(r, now, snapshot.Codec[T](values)); err != nil {
		return err
	}
	if s.config.MaxAhead == 0 && (len(saved.Suspects) > 0 || saved.First != nil) {
		return errors.New("eventtime: the snapshot has messages set aside, so it needs Config.MaxAhead")
	}
	s.now, s.totals = now, saved.Totals
	for i := range saved.Held {
		s.hold(saved.Held[i].At, saved.Held[i].Arrived, &saved.Held[i].Value)
	}
	s.highest, s.followed, s.watermark, s.lastSent = saved.Highest, saved.Followed, saved.Watermark, saved.LastSent
	for _, src := range saved.Sources {
		s.resumeSource(src)
	}
	s.resumeSuspects(&saved)
	return nil
}

func (s *Sorter[T]) resumeSource(saved snapshot.Source) {
	t := &s.sources
	src := t.add(saved.Name, saved.Serial)
	src.highest, src.lastSeen, t.serial = saved.Highest, saved.LastSeen, max(t.serial, saved.Serial)
	if saved.Live {
		t.live.moveToEnd(src)
		t.bySpeed.Push(src.item())
	} else {
		t.idle.moveToEnd(src)
	}
	if s.config.MaxAhead > 0 {
		src.latestSuspect = saved.LatestSuspect
		s.countSuspects(src, saved.InARow)
	}
}

func (s *Sorter[T]) resumeSuspects(saved *snapshot.Sorter[T]) {
	x := &s.suspects
	x.started, x.belowFirst = s.Stats().Pushed > 0 || saved.First != nil, saved.BelowFirst
	if first := saved.First; first != nil {
		x.first = &suspect[T]{entry: first.Event, source: &source[T]{name: first.Source}}
		x.held++
	}
	for _, held := range saved.Suspects {
		s.addSuspect(s.sources.byName[held.Source], held.Event)
	}
	s.takeInUpTo(earliest) // MaxAhead may be larger than it was
}
