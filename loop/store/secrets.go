package store

import (
	"io"
	"os"
	"sync"

	"ralph/loop/secret"
)

// maxEnvFile is the size of the largest .env file that is read for its secrets.
const maxEnvFile = 256 << 10

// Secrets returns the secrets that the project's agents and gates can easily read. They come from this process's
// environment, which agents and gates inherit, and from the .env files at the project's root.
func (p *Project) Secrets() *secret.Set {
	p.readSecrets.Do(func() {
		var texts []string
		for _, name := range []string{".env", ".env.local", ".env.production", ".env.production.local"} {
			if text, err := p.Files().Text(name, maxEnvFile); err == nil {
				texts = append(texts, text)
			}
		}
		p.secrets = secret.New(os.Environ(), texts...)
	})
	return p.secrets
}

// Masked returns v, which is an event or a part of one, with the secrets in its text masked. It does not touch the
// fields that the loop needs unchanged in order to work. These are the contract, the user's notes for the agent, and
// the names of gates, tasks, files and git objects.
func Masked[T any](p *Project, v T) T {
	return secret.Masked(p.Secrets(), v,
		"Started", "Steered", "Notes", "Command", "Task", "Tasks", "Ticked", "Provisional", "Helpers",
		"Path", "Log", "Saved", "Ref", "Renamed", "Commit", "Tree", "Onto", "Left", "Continued", "Job",
		"Pins", "Pinned", "Plan", "Signature", "Pending", "Unlocked", "Report", "Sum", "TaskSum")
}

// maskedLog is a writer that masks secrets in a log which is never closed. It is safe for concurrent use.
type maskedLog struct {
	project *Project
	out     io.Writer

	mu     sync.Mutex
	writer *secret.Writer
}

func (m *maskedLog) Write(data []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.writer == nil {
		m.writer = m.project.Secrets().NewWriter(m.out)
	}
	written, err := m.writer.Write(data)
	if m.writer.IsHolding() {
		m.project.unflushed.Store(m, true)
	} else {
		m.project.unflushed.Delete(m)
	}
	return written, err
}

// flushLogs writes the text that the logs have held back because it might have been the start of a secret.
func (p *Project) flushLogs() {
	for key := range p.unflushed.Range {
		m := key.(*maskedLog)
		m.mu.Lock()
		_ = m.writer.Flush() // Writing to a run file never fails.
		m.mu.Unlock()
	}
}
