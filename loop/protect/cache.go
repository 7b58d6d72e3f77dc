package protect

import "sync"

// cache remembers the last two values by their checksums. Two are needed because, while a task lands, some workers ask
// for the old list and others for the new list.
type cache[T any] struct {
	mu     sync.Mutex
	recent []cacheEntry[T]
}

type cacheEntry[T any] struct {
	sum   string
	value T
}

func (m *cache[T]) get(sum string, load func() (T, error)) (T, error) {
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

func (m *cache[T]) set(sum string, value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(sum, value)
}

func (m *cache[T]) add(sum string, value T) {
	m.recent = append([]cacheEntry[T]{{sum, value}}, m.recent[:min(len(m.recent), 1)]...)
}
