package scenarios

import (
	"math/rand/v2"
	"time"

	"github.com/reseq/reseq/engine"
)

const maxKeys = 10_000_000

// sender says how a scenario's messages are numbered.
type sender struct {
	keys         int64
	stride       int64
	restartEvery int64 // messages, or zero
	tellsEpochs  bool
	wrap         int // bits, or zero
	size         int64
	clockSkew    time.Duration // of the last key's clock against the first's
	wrongClock   time.Duration // how far the last key's clock is off, on top of the skew

	meanRange      int64
	recuts         bool  // each further feed cuts the positions in its own way
	heartbeatEvery int64 // messages of a key, or zero
}

func (s *sender) needsPacker() bool { return s.meanRange > 1 || s.heartbeatEvery > 0 }

// counter is where one key's numbering stands.
type counter struct {
	restarts int64
	next     uint64
}

// number makes m message i, with no times yet.
func (s *sender) number(m *Message, i int64, counters counters, random *rand.Rand) {
	if s.keys > 1 {
		m.Key = uint32(random.Int64N(s.keys))
	}
	key := counters.of(m.Key)
	if s.restartEvery > 0 && key.restarts != i/s.restartEvery {
		*key = counter{restarts: i / s.restartEvery}
	}
	m.Numbering = uint32(key.restarts)
	if s.tellsEpochs {
		m.Epoch = uint32(key.restarts)
	}
	m.Pos = s.wrapped(key.next)
	key.next += uint64(s.stride)
	m.Count = 1
	if s.meanRange > 1 {
		m.Count += random.Uint64N(uint64(2*s.meanRange - 1))
		key.next += m.Count - 1
	}
}

// clockOf returns what a key's clock shows. The clocks are spread evenly over the skew.
func (s *sender) clockOf(key uint32, now engine.Time) engine.Time {
	if s.wrongClock != 0 && int64(key) == s.keys-1 {
		now = now.Add(s.wrongClock)
	}
	if s.clockSkew == 0 {
		return now
	}
	return now.Add(s.clockSkew / time.Duration(s.keys-1) * time.Duration(key))
}

func (s *sender) wrapped(pos uint64) uint64 {
	if s.wrap == 0 {
		return pos
	}
	return pos % (1 << s.wrap)
}

// restartsAfter reports whether message i is the last of its numbering.
func (s *sender) restartsAfter(i int64) bool { return s.restartEvery > 0 && (i+1)%s.restartEvery == 0 }

// sizeOf turns random bits into a size from 1 to just below twice the mean.
func (s *sender) sizeOf(bits uint64) uint32 { return uint32(1 + bits%uint64(2*s.size-1)) }
