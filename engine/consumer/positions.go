package consumer

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

const rememberedGaps = 16

// Progress is how far one key has come. The zero value is that of a new key.
type Progress struct {
	Next uint64
	// Skipped has the latest gaps that were given up, in rising order. Positions
	// below Horizon may lie in an older one. They tell a late message from a repeat.
	Skipped []Range[uint64]
	Horizon uint64
}

// PositionStore keeps each key's progress. Many goroutines call it.
type PositionStore interface {
	// Load returns the zero Progress for an unknown key, and an error if it cannot tell.
	Load(ctx context.Context, topic, key string) (Progress, error)
	// Save must not overwrite progress with the same or a higher Next: a process may
	// save after it has lost the key.
	Save(ctx context.Context, topic, key string, p Progress) error
}

func (p Progress) from(first uint64) Progress {
	p.Next, p.Horizon = max(p.Next, first), max(p.Horizon, first)
	return p
}

func (p Progress) isLate(pos uint64) bool { return pos < p.Horizon || contains(p.Skipped, pos) }

// skipping leaves the slice of p unchanged, because a store may have kept it.
func (p Progress) skipping(count uint64) Progress {
	p.Skipped = append(slices.Clip(p.Skipped), Range[uint64]{p.Next, p.Next + count})
	p.Next += count
	if len(p.Skipped) > rememberedGaps {
		p.Horizon, p.Skipped = p.Skipped[0].End, p.Skipped[1:]
	}
	return p
}

// NewMemoryPositions returns a store that ends with the process. It forgets no
// key, so beyond maxKeys, Load fails with [ErrFull], which stops a consumer.
func NewMemoryPositions(maxKeys int) PositionStore {
	return &memoryPositions{maxKeys: maxKeys, keys: map[[2]string]Progress{}}
}

type memoryPositions struct {
	lock    sync.Mutex
	maxKeys int
	keys    map[[2]string]Progress
}

func (m *memoryPositions) Load(_ context.Context, topic, key string) (Progress, error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	p, known := m.keys[[2]string{topic, key}]
	if !known && len(m.keys) >= m.maxKeys {
		return p, fmt.Errorf("%w: positions are kept for %d keys", ErrFull, m.maxKeys)
	}
	return p, nil
}

// Save takes a key that was loaded even beyond the limit, because its handler has run.
func (m *memoryPositions) Save(_ context.Context, topic, key string, p Progress) error {
	m.lock.Lock()
	defer m.lock.Unlock()
	if name := [2]string{topic, key}; p.Next > m.keys[name].Next {
		m.keys[name] = p
	}
	return nil
}
