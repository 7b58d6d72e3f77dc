package agent

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"
)

// Login says how a user logs in to a CLI, and where the CLI stores the login.
type Login struct {
	// Command is the command with which a user logs in at a terminal.
	Command []string
	// Dir is the CLI's own folder, relative to the home folder.
	Dir string
	// File is the name of the file in Dir that holds the login.
	File string
	// DirVariable names the variable with which a user can choose another folder than Dir.
	DirVariable string
	// TokenFields are the JSON keys in File, at any depth, whose values change when the login is refreshed.
	TokenFields []string

	// loginKeys lists the top-level keys of File that hold a login. It is set only if File also holds other settings.
	// The user is then logged in only if one of these keys has a value that is not empty.
	loginKeys []string
}

// Folder returns the CLI's folder for a user with the given home folder and environment.
func (l Login) Folder(home string, getenv func(string) string) string {
	if l.DirVariable != "" && getenv(l.DirVariable) != "" {
		return getenv(l.DirVariable)
	}
	return filepath.Join(home, l.Dir)
}

// Stored reports whether a user with the given home folder and environment has a stored login.
func (l Login) Stored(home string, getenv func(string) string) bool {
	data := readSmall(filepath.Join(l.Folder(home, getenv), l.File))
	if len(l.loginKeys) == 0 {
		return len(data) > 0
	}
	data, _ = hujson.Standardize(data) // Copilot's file begins with a comment, which plain JSON does not allow.
	return slices.ContainsFunc(l.loginKeys, func(key string) bool {
		entry := gjson.GetBytes(data, key)
		return entry.IsArray() && len(entry.Array()) > 0 || len(entry.Map()) > 0
	})
}

// userFile returns the path of a file in the CLI's folder, for the user who runs this process.
func (l Login) userFile(name string) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(l.Folder(home, os.Getenv), name)
}

// LoginHosts returns the hosts that the CLI's login command may need to reach.
func (b Backend) LoginHosts() []string {
	if b.can(logsInToCopilot) {
		return slices.Concat(b.Hosts, copilot().Hosts, []string{"github.com"})
	}
	return b.Hosts
}
