// Package tail keeps the end of a process's output, so that an error message can quote it if the process fails.
package tail

import (
	"strings"
	"sync"
)

const size = 8 << 10

// A Buffer is a writer that keeps the last 8 KiB written to it. The zero value is ready to use, and a Buffer is safe
// for concurrent use.
type Buffer struct {
	mu   sync.Mutex
	data []byte
}

// Write appends p to the buffer, and drops the oldest bytes that no longer fit. It never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p[max(len(p)-size, 0):]...)
	b.data = b.data[max(len(b.data)-size, 0):]
	return len(p), nil
}

// String returns the kept text, without invalid UTF-8 and without white space at either end.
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
