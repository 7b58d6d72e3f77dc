package protect

import "sync"

// memo remembers the last two values by their sums. While a task lands, some workers ask for the old list and some
// for the new one.
type memo[T any] struct {
	mu     sync.Mutex
	recent []summed[T]
}

type summed[T any] struct {
	sum   string
	value T
}

func (m *memo[T]) get(sum string, load func() (T, error)) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, known := range m.recent {
		if known.sum == sum {
			return known.value, nil
		}
	}
	value, err := load()
	if err == nil {
		m.add(sum, value)
	}
	return value, err
}

func (m *memo[T]) set(sum string, value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(sum, value)
}

func (m *memo[T]) add(sum string, value T) {
	m.recent = append([]summed[T]{{sum, value}}, m.recent[:min(len(m.recent), 1)]...)
}
