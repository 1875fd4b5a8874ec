package scoped

import (
	"slices"
	"sync"
)

// An Owner is a part of a transaction that can be rolled back by itself.
type Owner interface{ Undone() bool }

// A Memory keeps values until their owners are rolled back. The zero value is empty.
type Memory struct {
	mu    sync.Mutex
	byKey map[any][]memory
}

type memory struct {
	owner Owner
	value any
}

// Remember keeps a value under a comparable key.
func (m *Memory) Remember(owner Owner, key, value any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byKey == nil {
		m.byKey = map[any][]memory{}
	}
	known := m.byKey[key]
	if last := len(known) - 1; last >= 0 && known[last].owner == owner {
		known = known[:last]
	}
	m.byKey[key] = append(known, memory{owner, value})
}

// IsEmpty reports whether nothing has been remembered.
func (m *Memory) IsEmpty() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byKey == nil
}

// Recall returns what was last remembered under a key and has not been undone, or nil.
func (m *Memory) Recall(key any) any {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, known := range slices.Backward(m.byKey[key]) {
		if !known.owner.Undone() {
			return known.value
		}
	}
	return nil
}
