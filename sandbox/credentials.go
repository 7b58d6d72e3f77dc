package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"ralph/loop/agent"
)

// loginPoll is how soon a refreshed token reaches the other side. A refresh
// token works once, so whoever still holds the old one is logged out.
const loginPoll = 5 * time.Second

// Scripts on a file whose path is $1, from the home folder.
const (
	readScript  = `cd; [ ! -f "$1" ] || cat "$1"`
	writeScript = `cd; mkdir -p "${1%/*}"; umask "$2"; cat >"$1.new"; mv "$1.new" "$1"`
)

// credentials logs the agents in use in, and returns the variables that a
// command needs for that. They are never the container's, so no inspect shows them.
func (s *session) credentials(ctx context.Context) (env []string, missing []agent.Backend, err error) {
	env = s.ghToken(ctx)
	for _, backend := range s.backends {
		keyed := false
		for _, name := range slices.Concat(backend.Credentials(), backend.Settings) {
			if value := s.getenv(name); value != "" {
				env = append(env, name+"="+value)
				keyed = keyed || slices.Contains(backend.Credentials(), name)
			}
		}
		if keyed {
			continue
		}
		if found, err := s.lendLogin(ctx, backend); err != nil {
			return nil, nil, fmt.Errorf("give %s its login: %w", backend.Title, err)
		} else if !found {
			missing = append(missing, backend)
		}
	}
	return env, missing, nil
}

// login is a stored login, of which the agent works on a copy.
type login struct {
	*session
	agent.Login
	// own is the file of the sandbox's own login, and host that of the host's. One is set.
	own, host string
	// shared is what both sides held when they last agreed.
	shared []byte
}

func ownLogin(backend agent.Backend) string { return path.Join(loginDir, backend.Name, "login") }

// lendLogin copies in the sandbox's own login or else the host's, and keeps both in step.
func (s *session) lendLogin(ctx context.Context, backend agent.Backend) (bool, error) {
	l := &login{session: s, Login: backend.Login, own: ownLogin(backend)}
	stored, err := l.stored(ctx)
	if err == nil && len(stored) == 0 {
		l.own, l.host = "", filepath.Join(l.Folder(s.getenv("HOME"), s.getenv), l.File)
		stored, _ = l.stored(ctx)
	}
	if err != nil || len(stored) == 0 {
		return false, err
	}
	if err := l.lend(ctx, stored); err != nil {
		return false, err
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for tick := time.Tick(loginPoll); s.alive.Err() == nil; {
			select {
			case <-tick:
			case <-s.alive.Done():
			}
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			_ = l.sync(ctx) // the next tick tries again
			cancel()
		}
	}()
	s.atEnd(func() error { <-stopped; return nil })
	return true, nil
}

func (l *login) stored(ctx context.Context) ([]byte, error) {
	if l.own != "" {
		return l.script(ctx, nil, readScript, l.own)
	}
	return os.ReadFile(l.host)
}

func (l *login) lend(ctx context.Context, stored []byte) error {
	l.shared = stored
	_, err := l.script(ctx, bytes.NewReader(stored), writeScript, path.Join(l.Dir, l.File), "077")
	return err
}

// keep stores the sandbox's own login. The shell and a loop may run as different users, and both read it.
func (l *login) keep(ctx context.Context, content []byte) error {
	_, err := l.script(ctx, bytes.NewReader(content), writeScript, l.own, "022")
	return err
}

func (l *login) sync(ctx context.Context) error {
	stored, err := l.stored(ctx)
	if err != nil {
		return err
	} else if !bytes.Equal(stored, l.shared) {
		return l.lend(ctx, stored)
	}
	working, err := l.script(ctx, nil, readScript, path.Join(l.Dir, l.File))
	if l.host != "" {
		working = withTokens(stored, working, l.TokenFields)
	}
	if err != nil || len(working) == 0 || bytes.Equal(working, stored) {
		return err
	}
	if l.own != "" {
		err = l.keep(ctx, working)
	} else if target, linkErr := filepath.EvalSymlinks(l.host); linkErr != nil {
		err = linkErr
	} else {
		err = maybe.WriteFile(target, working, 0o600)
	}
	if err == nil {
		l.shared = working
	}
	return err
}

// withTokens returns the host's login file with the values that the container's
// copy has for its token fields. Nothing else crosses: some CLIs run a command that they find there.
func withTokens(host, inside []byte, fields []string) []byte {
	if !gjson.ValidBytes(host) || !gjson.ValidBytes(inside) {
		return host
	}
	var walk func(prefix string, ours, theirs gjson.Result)
	walk = func(prefix string, ours, theirs gjson.Result) {
		ours.ForEach(func(key, old gjson.Result) bool {
			name := gjson.Escape(key.Str)
			if fresh := theirs.Get(name); old.IsObject() {
				walk(prefix+name+".", old, fresh)
			} else if slices.Contains(fields, key.Str) && fresh.Type == old.Type && isToken(fresh) {
				if changed, err := sjson.SetRawBytes(host, prefix+name, []byte(fresh.Raw)); err == nil {
					host = changed
				}
			}
			return true
		})
	}
	walk("", gjson.ParseBytes(host), gjson.ParseBytes(inside))
	return host
}

func isToken(value gjson.Result) bool {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~+/=:;,"
	return value.Type == gjson.Number || value.Str != "" && strings.Trim(value.Str, alphabet) == ""
}
