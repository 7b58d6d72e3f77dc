package hooks

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"
)

// tie joins a conversation to the loop that it started, and holds what one hook
// call must tell the next. The journal stays the truth about the loop. Finding no
// tie, with one system call, is how every other conversation is let through.
type tie struct {
	path string

	Project string `json:"project"`
	Loop    string `json:"loop"`
	// Scope is the installation whose hooks drive the loop, should there be two.
	Scope string `json:"scope,omitempty"`
	// Prompt is that of the turn in flight, and Blocks counts the stops blocked in a row.
	Prompt string `json:"prompt,omitempty"`
	Blocks int    `json:"blocks,omitempty"`
	// Heard is how much of Gemini's running response has been judged, and HeardSum its digest.
	Heard    int    `json:"heard,omitempty"`
	HeardSum string `json:"heard_sum,omitempty"`
	// Response is Cursor's latest message.
	Response string `json:"response,omitempty"`
}

// loadTie returns a conversation's tie; its Loop is empty if it has none.
func loadTie(stateDir, conversation string) (*tie, error) {
	t := &tie{path: filepath.Join(stateDir, "conversations", digest(conversation)+".json")}
	data, err := os.ReadFile(t.path)
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	}
	if err == nil {
		err = json.Unmarshal(data, t)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s, which can be deleted: %w", t.path, err)
	}
	return t, nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func (t *tie) save() error {
	data, err := json.Marshal(t)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(t.path), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(t.path, data, 0o600)
}

// cut frees the conversation.
func (t *tie) cut() error {
	*t = tie{path: t.path}
	if err := os.Remove(t.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
