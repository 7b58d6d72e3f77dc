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

// loginPoll is how often ralph syncs an agent's login between the host and the container. When one side refreshes its
// token, the other side's refresh token stops working until the next sync.
const loginPoll = 5 * time.Second

// These scripts work on the file $1, whose path is relative to the home folder.
const (
	readScript  = `cd; [ ! -f "$1" ] || cat "$1"`
	writeScript = `cd; mkdir -p "${1%/*}"; umask "$2"; cat >"$1.new"; mv "$1.new" "$1"`
	addScript   = `cd; [ ! -e "$1" ] || exit 0; ` + writeScript
)

// login is an agent CLI's stored login file. The agent in the container uses a copy of that file.
type login struct {
	session *session
	agent.Login
	// own is the path of the stored login file if that is in the container. If the file is on the host, the field
	// `host` has its path instead.
	own, host string
	// shared is the content of the login file when it was last read or synced with the agent's copy in the container.
	shared []byte
	route  agent.Route
}

func ownLogin(backend agent.Backend) string { return path.Join(loginDir, backend.Name, "login") }

// keyedLogin returns the name of the file in the sandbox's state folder that holds a backend's login from `ralph
// sandbox login`. That file is used only for a login with an API key, which must stay on the host.
func keyedLogin(backend agent.Backend) string { return "login-" + backend.Name + ".json" }

// find locates and reads a backend's stored login. It prefers one that `ralph sandbox login` has stored, and falls back
// on the CLI's login on the host. If l.session is nil, it looks only at files on the host.
func (l *login) find(ctx context.Context, host hostSide, backend agent.Backend) error {
	if l.shared, _ = os.ReadFile(host.state.path(keyedLogin(backend))); len(l.shared) > 0 {
		l.host = host.state.path(keyedLogin(backend))
		return nil
	}
	if l.session != nil {
		own, err := l.session.script(ctx, nil, readScript, ownLogin(backend))
		if err != nil || len(own) > 0 {
			l.own, l.shared = ownLogin(backend), own
			return err
		}
	}
	l.host = filepath.Join(l.Folder(host.getenv("HOME"), host.getenv), l.File)
	l.shared, _ = os.ReadFile(l.host)
	return nil
}

// share copies a stored login into the container, but only the entries that `route` needs to reach its model. It then
// keeps the copy and the original in sync until the session ends.
func (l *login) share(ctx context.Context, route agent.Route) error {
	l.route = route
	if err := l.lend(ctx, l.shared); err != nil {
		return err
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for tick := time.Tick(loginPoll); l.session.alive.Err() == nil; {
			select {
			case <-tick:
			case <-l.session.alive.Done():
			}
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			// An error is ignored, because the login is synced again after loginPoll.
			_ = l.sync(ctx)
			cancel()
		}
	}()
	l.session.atEnd(func() error { <-stopped; return nil })
	return nil
}

func (l *login) stored(ctx context.Context) ([]byte, error) {
	if l.own != "" {
		return l.session.script(ctx, nil, readScript, l.own)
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

// write replaces the copy of the login file that the agent uses in the container.
func (l *login) write(ctx context.Context, content []byte) error {
	_, err := l.session.script(ctx, bytes.NewReader(content), writeScript, path.Join(l.Dir, l.File), "077")
	return err
}

// keepLogin stores the login file that a backend's login command has written in the container. If the file holds an API
// key, it is moved out of the container and stored on the host.
func (s *session) keepLogin(ctx context.Context, backend agent.Backend, content []byte) error {
	l := &login{session: s, Login: backend.Login, own: ownLogin(backend)}
	// Route is called to find out whether the login file holds an API key. It gets an empty environment and home
	// folder, so that it finds no key in the host's own settings.
	getenv := func(name string) string { return map[string]string{"HOME": os.DevNull}[name] }
	route, err := backend.Route(agent.User{
		Getenv: getenv, Project: os.DevNull, Hide: hideAll, Login: func() []byte { return content },
	})
	if err == nil && len(route.Keys) == 0 {
		_ = os.Remove(s.sandbox.state.path(keyedLogin(backend)))
		return l.keep(ctx, content)
	}
	if err := maybe.WriteFile(s.sandbox.state.path(keyedLogin(backend)), content, 0o600); err != nil {
		return err
	}
	_, err = s.script(ctx, nil, `cd; rm -f "$@"`, l.own, path.Join(l.Dir, l.File))
	return err
}

// keep stores `content` in the container, as the login that `ralph sandbox login` has made. The file is readable by
// all, because a shell and a loop may run as different users.
func (l *login) keep(ctx context.Context, content []byte) error {
	_, err := l.session.script(ctx, bytes.NewReader(content), writeScript, l.own, "022")
	return err
}

func (l *login) sync(ctx context.Context) error {
	stored, err := l.stored(ctx)
	if err != nil {
		return err
	} else if !bytes.Equal(stored, l.shared) {
		return l.lend(ctx, stored)
	}
	working, err := l.session.script(ctx, nil, readScript, path.Join(l.Dir, l.File))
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

// withTokens returns the host's login file with the new tokens from the container's copy. Nothing else is taken from
// that copy, because some CLIs run a command that their login file names.
func withTokens(host, inside []byte, fields []string) []byte {
	if !gjson.ValidBytes(host) || !gjson.ValidBytes(inside) {
		return host
	}
	var walk func(prefix string, ours, theirs gjson.Result)
	walk = func(prefix string, ours, theirs gjson.Result) {
		ours.ForEach(func(key, old gjson.Result) bool {
			name := gjson.Escape(key.Str)
			fresh := theirs.Get(name)
			if old.IsObject() {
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
