package sort

import (
	"cmp"
	"fmt"
	"math"

	"github.com/reseq/reseq/cmd/reseq/internal/format"
	"github.com/reseq/reseq/engine"
	"github.com/reseq/reseq/internal/numbering"
	"github.com/reseq/reseq/trace"
)

// byPosition is the order of the keyed engine. Without a column of keys there is one key.
type byPosition struct {
	engine   *engine.Keyed[uint64, message]
	options  *Options
	output   *output
	counters *numbering.Unwrappers[uint64] // nil without --wrap
	epochs   map[uint64]uint64             // with --epoch: each key's latest, for the rows that have none
	skipped  uint64                        // positions, up to 2^64-1

	// If no flag asked for the order by position, the column was guessed, so a position
	// that comes again does not prove that the line is a repeat.
	recent *recent
	reused uint64 // lines that the engine took for duplicates, but that are new
}

// message has what the engine asks for, which must not change while it is held.
type message struct {
	line  *line
	size  int
	count uint64
	isNew bool // unlike all recent lines, if they are compared
}

func newByPosition(options *Options, output *output) (order, error) {
	p, config := &byPosition{options: options, output: output, epochs: map[uint64]uint64{}}, options.Settings.KeyedConfig
	config.MaxHeld, config.MaxKeys = cmp.Or(config.MaxHeld, config.Capacity), cmp.Or(config.MaxKeys, defaultMaxKeys)
	config.MaxBytes = cmp.Or(config.MaxBytes, max(config.Capacity, defaultCapacity)*weightBytes)
	config.MaxJump = cmp.Or(config.MaxJump, engine.Unlimited) // a line that is far ahead still has its place in a sorted file
	config.EpochGrace = cmp.Or(config.EpochGrace, config.MaxWait, defaultWait)
	if config.MaxWait == 0 {
		config.AdaptLate = 0
	}
	config.Join = !options.Given.Has("first")
	if wrap := options.Reading.Wrap; wrap != 0 {
		var first *uint64
		if !config.Join {
			first = new(config.First)
			config.First += 1 << wrap // where an Unwrapper starts
		}
		p.counters = numbering.NewUnwrappers[uint64](wrap, first)
	}
	handler := engine.KeyedHandler[uint64, message]{
		Send:    func(_ uint64, s engine.Sent[message]) { output.write(s.Value.line) },
		Drop:    p.drop,
		Restart: func(uint64, engine.Restarted) {}, // the summary counts them
		Size:    func(m message) int { return m.size },
		Skip:    func(_ uint64, s engine.Skipped) { p.skipped += min(s.Count, math.MaxUint64-p.skipped) },
		Remove:  p.forget,
	}
	if options.Reading.Count+options.Reading.Last != "" {
		handler.Count = func(m message) uint64 { return m.count }
	}
	keyed, err := engine.NewKeyed(config, handler)
	if err != nil {
		return nil, err
	}
	p.engine = keyed
	if options.Reading.By == trace.Either {
		p.recent = newRecent()
	}
	return p, nil
}

func (p *byPosition) push(now engine.Time, _ string, row *item, l *line) {
	pos := row.pos
	if row.epoch == noEpoch {
		row.epoch = p.epochs[row.key]
	}
	if p.counters != nil {
		p.engine.Advance(now - 1) // or the push might remove the key as idle, and with it the counter just used
		pos = p.unwrap(row)
	}
	if row.count > 0 {
		isNew := p.recent != nil && !p.recent.add(row.text)
		p.engine.PushEpoch(now, row.key, row.epoch, pos, message{l, len(l.text), row.count, isNew})
		if row.epoch != noEpoch {
			p.epochs[row.key] = row.epoch
		}
		return
	}
	p.engine.Expect(now, row.key, row.epoch, pos)
	p.output.write(l) // a heartbeat has no place of its own
}

func (p *byPosition) forget(key uint64, _ engine.Removed) {
	if p.counters != nil {
		p.counters.Forget(key)
	}
	delete(p.epochs, key)
}

func (p *byPosition) unwrap(row *item) uint64 {
	if row.count == 0 && !p.counters.Knows(row.key) { // a heartbeat makes no key, so nothing would remove it
		defer p.counters.Forget(row.key)
	}
	return p.counters.Position(row.key, row.epoch, row.pos)
}

// pushRest flushes the engine if the row is still held, and then writes the lines, because they have no position of their own.
func (p *byPosition) pushRest(now engine.Time, l *line) {
	if l.feed.held != nil {
		p.engine.Flush(now)
	}
	p.output.write(l)
}

func (p *byPosition) drop(_ uint64, d engine.Dropped[message]) {
	switch {
	case d.Reason == engine.Duplicate && d.Value.isNew:
		p.reused++
		p.output.writeLate(d.Value.line)
	case d.Reason == engine.Duplicate:
		p.output.dropRepeat(d.Value.line)
	case d.Reason == engine.Evicted: // it is not late, and leaves in its key's order
		p.output.write(d.Value.line)
	default:
		p.output.writeLate(d.Value.line)
	}
}

func (p *byPosition) stopWaiting(engine.Time, *feed) {}
func (p *byPosition) pause()                         {}
func (p *byPosition) advance(now engine.Time)        { p.engine.Advance(now) }
func (p *byPosition) deadline() (engine.Time, bool)  { return p.engine.Deadline() }
func (p *byPosition) flush(now engine.Time)          { p.engine.Flush(now) }

func (p *byPosition) summary() string {
	s := p.engine.Stats()
	text, repeats := format.Count(s.DroppedLate)+" late", s.DroppedDuplicate-p.reused
	for _, part := range []format.Part{
		{Name: "at a position already used", Count: p.reused}, {Name: "stray", Count: s.DroppedStray}, {Name: "of an old epoch", Count: s.DroppedStale},
		{Name: "that did not fit", Count: s.DroppedFull}, {Name: "expired", Count: s.DroppedExpired},
	} {
		if part.Count > 0 {
			text += " and " + format.Count(part.Count) + " " + part.Name
		}
	}
	if s.Dropped > repeats+s.DroppedEvicted {
		text += ", " + p.output.fate()
	}
	text += fmt.Sprintf("; %s dropped; %s skipped", format.Counted(repeats, "repeat"), format.Counted(p.skipped, "position"))
	if s.Restarts > 0 {
		text += "; " + format.Counted(s.Restarts, "restart")
	}
	if s.KeysEvicted > 0 {
		text += "; " + format.Counted(s.KeysEvicted, "key") + " forgotten beyond --max-keys"
	}
	switch {
	case p.reused > 0:
		text += "; if positions start again, see --key, --epoch, --wrap, --max-jump and --time; if those were repeats, --position drops them"
	case p.recent == nil && repeats > s.Pushed/10:
		text += "; if those were no repeats, see --key, --epoch, --wrap, --max-jump and --time"
	}
	return text
}
