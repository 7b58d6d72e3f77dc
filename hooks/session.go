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

// session joins a conversation to the loop that it started, and holds what one hook
// call must tell the next. The journal stays the truth about the loop. Finding no
// session, with one system call, is how every other conversation is let through.
type session struct {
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

// loadSession returns a conversation's session; its Loop is empty if it has none.
func loadSession(stateDir, conversation string) (*session, error) {
	s := &session{path: filepath.Join(stateDir, "conversations", digest(conversation)+".json")}
	data, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = json.Unmarshal(data, s)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s, which can be deleted: %w", s.path, err)
	}
	return s, nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func (s *session) save() error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	return maybe.WriteFile(s.path, data, 0o600)
}

// forget frees the conversation.
func (s *session) forget() error {
	*s = session{path: s.path}
	if err := os.Remove(s.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
