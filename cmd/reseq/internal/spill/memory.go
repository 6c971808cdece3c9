package spill

import (
	"sync"
	"time"
)

// trimInterval is so short that a process cannot touch much memory meanwhile.
const trimInterval = 2 * time.Millisecond

// Memory hands out slices that may be far larger than its budget. Those are temporary files that are mapped into
// memory, and whose pages are given back to the system's cache of files all the time.
type Memory struct {
	budget int
	err    error

	mutex    sync.Mutex
	mappings [][]byte
	trimmer  *time.Timer // nil until there is a mapping
}

// NewMemory returns a Memory that takes slices from the heap, as long as they have budget bytes in all.
func NewMemory(budget int) *Memory { return &Memory{budget: budget} }

// Bytes returns zero bytes, which are valid until Close. If a temporary file fails, they are on the heap, and Err says why.
func (m *Memory) Bytes(n int) []byte {
	const least = 1 << 20 // smaller slices may be many, and are soon garbage
	switch {
	case n < least:
	case n <= m.budget:
		m.budget -= n
	case m.err == nil:
		var mapping []byte
		if mapping, m.err = mapTemporary(n); mapping != nil {
			m.keep(mapping)
			return mapping
		}
	}
	return make([]byte, max(n, 16))[:n] // the heap does not align a smaller one
}

func (m *Memory) keep(mapping []byte) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.mappings = append(m.mappings, mapping)
	if m.trimmer == nil {
		m.trimmer = time.AfterFunc(trimInterval, m.trim)
	}
}

func (m *Memory) trim() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, mapping := range m.mappings {
		giveBack(mapping)
	}
	if m.mappings != nil {
		m.trimmer.Reset(trimInterval)
	}
}

// Err returns the first failure of a temporary file.
func (m *Memory) Err() error { return m.err }

// Close frees the temporary files.
func (m *Memory) Close() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, mapping := range m.mappings {
		unmap(mapping)
	}
	m.mappings = nil
}
