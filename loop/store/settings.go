package store

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"ralph/loop/config"
)

// The flags that a loop was started with are kept beside its journal, not in it, because one may be a secret.
func (l *Loop) flagsPath() string { return filepath.Join(l.dir, "flags.json") }

// KeepFlags stores the flags that the loop is started with.
func (l *Loop) KeepFlags(flags []config.Typed) error {
	data, err := json.Marshal(flags)
	if err == nil {
		err = os.WriteFile(l.flagsPath(), data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("record the loop: %w", err)
	}
	return nil
}

// Settings loads the project's settings as they are now, under the flags that
// the loop was started with and then those in from, whose Dir and Getenv it sets.
func (l *Loop) Settings(from config.Sources) (config.Settings, error) {
	var earlier []config.Typed
	data, _ := os.ReadFile(l.flagsPath())
	_ = json.Unmarshal(data, &earlier) // without them the files still say most
	from.Dir, from.Getenv = l.Project.Root, l.Project.Options.Getenv
	return config.LoadAgain(from, earlier)
}
