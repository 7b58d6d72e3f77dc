package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"ralph/loop/config"
)

// The flags that a loop was started with are kept beside its journal, not in it, because one may be a secret.
func (l *Loop) flagsPath() string { return filepath.Join(l.dir, "flags.json") }

func (l *Loop) keepFlags(settings config.Settings) error {
	data, err := json.Marshal(settings.Typed)
	if err := errors.Join(err, os.MkdirAll(l.dir, 0o700), os.WriteFile(l.flagsPath(), data, 0o600)); err != nil {
		return fmt.Errorf("record the loop: %w", err)
	}
	return nil
}

// Settings loads the project's settings as they are now, under the flags that
// the latest loop was started with and then those in from, whose Dir and Getenv it sets.
func (p *Project) Settings(from config.Sources) (config.Settings, error) {
	var earlier []config.Typed
	if l, err := p.Loop(); err == nil {
		data, _ := os.ReadFile(l.flagsPath())
		_ = json.Unmarshal(data, &earlier) // without them the files still say most
	}
	from.Dir, from.Getenv = p.Root, p.options.Getenv
	return config.LoadAgain(from, earlier)
}
