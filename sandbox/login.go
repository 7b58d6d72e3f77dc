package sandbox

import (
	"bytes"
	"context"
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
	addScript   = `cd; [ ! -e "$1" ] || exit 0; ` + writeScript
)

// login is a stored login, of which the agent works on a copy.
type login struct {
	*session
	agent.Login
	// own is the file of the sandbox's own login, and host that of the host's. One is set.
	own, host string
	// shared is what both sides held when they last agreed.
	shared []byte
	route  agent.Route
}

func ownLogin(backend agent.Backend) string { return path.Join(loginDir, backend.Name, "login") }

// keyedLogin is the file in the sandbox's state that holds its own login, if that has an API key.
func keyedLogin(backend agent.Backend) string { return "login-" + backend.Name + ".json" }

// find reads the sandbox's own login or else the host's. Without a session it knows only what is on the host.
func (l *login) find(ctx context.Context, box *Sandbox, backend agent.Backend) error {
	if l.shared, _ = os.ReadFile(box.statePath(keyedLogin(backend))); len(l.shared) > 0 {
		l.host = box.statePath(keyedLogin(backend))
		return nil
	}
	if l.session != nil {
		own, err := l.script(ctx, nil, readScript, ownLogin(backend))
		if err != nil || len(own) > 0 {
			l.own, l.shared = ownLogin(backend), own
			return err
		}
	}
	l.host = filepath.Join(l.Folder(box.getenv("HOME"), box.getenv), l.File)
	l.shared, _ = os.ReadFile(l.host)
	return nil
}

// share copies in the part of the login that the route needs, and keeps both sides in step.
func (l *login) share(ctx context.Context, route agent.Route) error {
	l.route = route
	if err := l.lend(ctx, l.shared); err != nil {
		return err
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for tick := time.Tick(loginPoll); l.alive.Err() == nil; {
			select {
			case <-tick:
			case <-l.alive.Done():
			}
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			_ = l.sync(ctx) // the next tick tries again
			cancel()
		}
	}()
	l.atEnd(func() error { <-stopped; return nil })
	return nil
}

func (l *login) stored(ctx context.Context) ([]byte, error) {
	if l.own != "" {
		return l.script(ctx, nil, readScript, l.own)
	}
	return os.ReadFile(l.host)
}

func (l *login) lend(ctx context.Context, stored []byte) error {
	l.shared = stored
	if l.host != "" {
		stored = l.route.Trim(stored)
	}
	return l.write(ctx, stored)
}

// write replaces the login file that the agent works on.
func (l *login) write(ctx context.Context, content []byte) error {
	_, err := l.script(ctx, bytes.NewReader(content), writeScript, path.Join(l.Dir, l.File), "077")
	return err
}

// keepLogin stores what a backend's login command wrote. An API key goes to the host, and out of the container.
func (s *session) keepLogin(ctx context.Context, backend agent.Backend, content []byte) error {
	l := &login{session: s, Login: backend.Login, own: ownLogin(backend)}
	// A home with nothing in it keeps the host's own settings and keys out of the answer.
	getenv := func(name string) string { return map[string]string{"HOME": os.DevNull}[name] }
	route, err := backend.Route(agent.User{
		Getenv: getenv, Project: os.DevNull, Hide: hideAll, Login: func() []byte { return content },
	})
	if err == nil && len(route.Keys) == 0 {
		_ = os.Remove(s.statePath(keyedLogin(backend)))
		return l.keep(ctx, content)
	}
	if err := maybe.WriteFile(s.statePath(keyedLogin(backend)), content, 0o600); err != nil {
		return err
	}
	_, err = s.script(ctx, nil, `cd; rm -f "$@"`, l.own, path.Join(l.Dir, l.File))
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
