package scenarios

import (
	"math/rand/v2"
	"strconv"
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
}

// counter is where one key's numbering stands.
type counter struct {
	restarts int64
	next     uint64
}

// number returns message i, with no times yet.
func (s *sender) number(i int64, counters []counter, random *rand.Rand) (m Message) {
	if s.keys > 1 {
		m.Key = uint32(random.Int64N(s.keys))
	}
	key := &counters[m.Key]
	if s.restartEvery > 0 && key.restarts != i/s.restartEvery {
		*key = counter{restarts: i / s.restartEvery}
	}
	if s.tellsEpochs {
		m.Epoch = uint32(key.restarts)
	}
	if m.Pos = key.next; s.wrap != 0 {
		m.Pos %= 1 << s.wrap
	}
	key.next += uint64(s.stride)
	return m
}

// sizeOf turns random bits into a size from 1 to just below twice the mean.
func (s *sender) sizeOf(bits uint64) uint32 { return uint32(1 + bits%uint64(2*s.size-1)) }

func (s *sender) keyNames() (names []string) {
	for key := int64(0); s.keys > 1 && key < s.keys; key++ {
		names = append(names, strconv.FormatInt(key, 10))
	}
	return names
}
