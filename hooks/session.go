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

// session ties a conversation to the loop that it started, and holds what one hook call must pass on to the next call.
// The loop's own state is only in the journal. A conversation with no loop has no session file, so most of its hook
// calls cost only one failed attempt to open that file.
type session struct {
	path string

	Project string `json:"project"`
	Loop    string `json:"loop"`
	// Scope says whether the user's hooks or the project's hooks drive the loop. It matters if ralph is installed for
	// both.
	Scope string `json:"scope,omitempty"`
	// Prompt is the prompt that ralph gave for the current turn. It is empty while the loop is paused.
	Prompt string `json:"prompt,omitempty"`
	// Blocks counts the stops that the hook has blocked in a row.
	Blocks int `json:"blocks,omitempty"`
	// JudgedBytes is how many bytes of Gemini CLI's response ralph has already judged. That response grows with each
	// turn. JudgedDigest is the digest of those bytes.
	JudgedBytes  int    `json:"heard,omitempty"`
	JudgedDigest string `json:"heard_sum,omitempty"`
	// Response is the agent's latest message in Cursor, which reports that message before the stop.
	Response string `json:"response,omitempty"`
}

// loadSession returns a conversation's session. If the conversation has no loop, the session's Loop is empty.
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

// forget empties the session and deletes its file. Afterwards the conversation has no loop.
func (s *session) forget() error {
	*s = session{path: s.path}
	if err := os.Remove(s.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
