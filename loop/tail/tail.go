// Package tail keeps the end of a process's output, to quote it when the process fails.
package tail

import (
	"strings"
	"sync"
)

const size = 8 << 10

// Buffer is a writer that keeps the last 8 KiB. The zero value is ready,
// and it may be read while it is written to.
type Buffer struct {
	mu   sync.Mutex
	data []byte
}

// Write never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p[max(len(p)-size, 0):]...)
	b.data = b.data[max(len(b.data)-size, 0):]
	return len(p), nil
}

// String returns what was kept, as valid UTF-8 with no space around it.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(b.data), ""))
}

// LastLine returns the last line that is not blank.
func (b *Buffer) LastLine() string {
	text := b.String()
	return text[strings.LastIndexAny(text, "\r\n")+1:]
}
