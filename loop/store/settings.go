package store

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"ralph/loop/config"
)

// flagsPath returns the file with the flags that the loop was started with.
// The flags are kept out of the journal because a flag's value may be a secret.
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

// Settings loads the project's current settings. The flags that the loop was started with override the configuration
// files, and the flags in `from` override both. Settings replaces from.Dir and from.Getenv with the project's own
// values.
func (l *Loop) Settings(from config.Sources) (config.Settings, error) {
	var earlier []config.Typed
	data, _ := os.ReadFile(l.flagsPath())
	_ = json.Unmarshal(data, &earlier) // If the saved flags are lost, the configuration files still apply.
	from.Dir = l.Project.Root
	from.Getenv = l.Project.Options.Getenv
	return config.LoadAgain(from, earlier)
}
