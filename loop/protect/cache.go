package protect

import (
	"slices"
	"sync"
)

// cache remembers two values by their checksums. Two are needed because, while a task lands, some workers ask for the
// old task list and others for the new one.
type cache[T any] struct {
	mu sync.Mutex
	// stored is the value from the latest call of [cache.set]. The field `other` holds the value that was stored before
	// that, or a value that [cache.get] has loaded since. So loading a value never replaces `stored`.
	stored, other *cacheEntry[T]
}

type cacheEntry[T any] struct {
	sum   string
	value T
}

// get returns the cached value whose checksum is `sum`. If the cache does not have that value, get calls the function
// `load` and caches the result.
func (c *cache[T]) get(sum string, load func() (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.find(sum); known != nil {
		return known.value, nil
	}
	value, err := load()
	if err == nil {
		c.other = &cacheEntry[T]{sum, value}
	}
	return value, err
}

func (c *cache[T]) has(sum string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.find(sum) != nil
}

func (c *cache[T]) find(sum string) *cacheEntry[T] {
	for _, known := range []*cacheEntry[T]{c.stored, c.other} {
		if known != nil && known.sum == sum {
			return known
		}
	}
	return nil
}

// trim frees the cache's second entry, unless that entry's checksum is in `needed`. The value from the latest call of
// [cache.set] always stays.
func (c *cache[T]) trim(needed []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.other != nil && !slices.Contains(needed, c.other.sum) {
		c.other = nil
	}
}

func (c *cache[T]) set(sum string, value T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stored != nil {
		c.other = c.stored
	}
	c.stored = &cacheEntry[T]{sum, value}
}
