package consumer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// NewMemoryLetters returns a store for tests: its letters end with the process, though their offsets are committed.
// Beyond maxLetters it fails with [ErrFull], and the key waits until a redrive makes room.
func NewMemoryLetters(maxLetters int) LetterStore {
	return &memoryLetters{room: maxLetters, keys: map[[2]string][]Letter{}, leases: map[[2]string]lease{}}
}

type memoryLetters struct {
	lock   sync.Mutex
	room   int
	lastID uint64
	keys   map[[2]string][]Letter
	leases map[[2]string]lease
}

type lease struct {
	holder string
	end    time.Time
}

func (m *memoryLetters) Add(_ context.Context, l Letter) error {
	m.lock.Lock()
	defer m.lock.Unlock()
	return m.add(l)
}

func (m *memoryLetters) Follow(_ context.Context, l Letter) (bool, error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	if len(m.keys[[2]string{l.Partition.Topic, l.Key}]) == 0 {
		return false, nil
	}
	err := m.add(l)
	return err == nil, err
}

func (m *memoryLetters) add(l Letter) error {
	if m.room <= 0 {
		return fmt.Errorf("%w: the store has no room for another letter", ErrFull)
	}
	m.room--
	m.lastID++
	l.ID, l.Value = m.lastID, slices.Clone(l.Value)
	name := [2]string{l.Partition.Topic, l.Key}
	m.keys[name] = append(m.keys[name], l)
	return nil
}

func (m *memoryLetters) Remove(_ context.Context, l Letter) error {
	m.lock.Lock()
	defer m.lock.Unlock()
	name := [2]string{l.Partition.Topic, l.Key}
	letters := m.keys[name]
	i, found := slices.BinarySearchFunc(letters, l.ID, func(l Letter, id uint64) int { return cmp.Compare(l.ID, id) })
	if !found {
		return nil
	}
	m.room++
	copy(letters[1:], letters[:i]) // the front is the shorter side in a redrive
	letters[0], m.keys[name] = Letter{}, letters[1:]
	if len(letters) == 1 {
		delete(m.keys, name)
	}
	return nil
}

func (m *memoryLetters) Diverted(_ context.Context, topic, key string) (bool, error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	return len(m.keys[[2]string{topic, key}]) > 0, nil
}

func (m *memoryLetters) Letters(_ context.Context, topic, key string) ([]Letter, error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	return slices.Clone(m.keys[[2]string{topic, key}]), nil
}

func (m *memoryLetters) Keys(context.Context) ([]DivertedKey, error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	keys := make([]DivertedKey, 0, len(m.keys))
	for name, letters := range m.keys {
		keys = append(keys, DivertedKey{name[0], name[1], len(letters)})
	}
	return keys, nil
}

func (m *memoryLetters) Lease(_ context.Context, topic, key, holder string, duration time.Duration) (bool, error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	name, now := [2]string{topic, key}, time.Now()
	if held := m.leases[name]; held.holder != holder && held.end.After(now) {
		return false, nil
	}
	delete(m.leases, name)
	if duration > 0 {
		m.leases[name] = lease{holder, now.Add(duration)}
	}
	return true, nil
}
