package proxy

import (
	"bytes"
	"io"
)

// masked is a reader that replaces the given secrets with asterisks.
type masked struct {
	from    io.Reader
	secrets [][]byte
	// eager says that Read returns bytes at once, even if they could be the start of a secret. A two-way stream needs
	// this, because its client may be waiting for those bytes before it sends more.
	eager bool
	// held holds the bytes that have been read from the source but not yet returned. The field `ready` says how many of
	// them can be returned, because they cannot be the start of a secret.
	held  []byte
	ready int
	err   error
}

func (m *masked) Read(data []byte) (int, error) {
	for m.ready == 0 && m.err == nil && len(data) > 0 {
		var n int
		n, m.err = m.from.Read(data)
		m.held = m.hide(append(m.held, data[:n]...))
		m.ready = len(m.held)
		if m.err == nil && !m.eager {
			m.ready -= m.unsure()
		}
	}
	n := copy(data, m.held[:m.ready])
	m.held, m.ready = m.held[:copy(m.held, m.held[n:])], m.ready-n
	if m.ready > 0 {
		return n, nil
	}
	return n, m.err
}

func (m *masked) hide(data []byte) []byte {
	for _, secret := range m.secrets {
		if bytes.Contains(data, secret) {
			data = bytes.ReplaceAll(data, secret, bytes.Repeat([]byte("*"), len(secret)))
		}
	}
	return data
}

// unsure returns how many bytes at the end of m.held could be the start of a secret.
func (m *masked) unsure() (longest int) {
	for _, secret := range m.secrets {
		for n := min(len(secret)-1, len(m.held)); n > longest; n-- {
			if bytes.HasSuffix(m.held, secret[:n]) {
				longest = n
			}
		}
	}
	return longest
}
