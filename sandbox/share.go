package sandbox

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"

	"ralph/sandbox/internal/link"
)

// These are the values of --share.
const (
	shareSSHAgent  = "ssh-agent"
	shareSSH       = "ssh"
	shareGH        = "gh"
	shareDocker    = "docker"
	shareAgentHome = "agent-home"
)

// shareSockets forwards the shared sockets into the container, and returns the variables that name them. They travel
// over the link, because a socket cannot be mounted if the engine runs in a virtual machine.
func (s *session) shareSockets() ([]string, error) {
	var env []string
	share := func(name, variable string, dial func(context.Context) (net.Conn, error)) error {
		path, err := s.link.Listen(name, 0, func(near link.Stream) {
			if far, err := dial(s.alive); err == nil {
				link.Splice(near, far)
			}
		})
		env = append(env, variable+path)
		return err
	}
	if s.sandbox.settings.Shares(shareDocker) {
		if err := share(shareDocker, "DOCKER_HOST=unix://", s.sandbox.engine.Dial); err != nil {
			return nil, err
		}
	}
	if !s.sandbox.settings.Shares(shareSSHAgent) {
		return env, nil
	}
	socket := s.sandbox.host().getenv("SSH_AUTH_SOCK")
	if _, err := os.Stat(socket); err != nil {
		s.sandbox.user.note("--share ssh-agent is skipped: SSH_AUTH_SOCK names no agent")
		return env, nil //nolint:nilerr
	}
	err := share(shareSSHAgent, "SSH_AUTH_SOCK=", func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	})
	return env, err
}

// maxAgentHome is the most bytes that --share agent-home copies from one agent's folder.
const maxAgentHome = 64 << 20

// notCopied lists the parts of an agent's folder that hold other projects' transcripts, or that the agent does not
// need.
const notCopied = `projects sessions session-state archived_sessions history history.jsonl file-history shell-snapshots
	todos storage snapshot log logs debug statsig telemetry cache tmp ide downloads local bin`

// copyAgentHomes copies each agent's settings, skills and commands from the host. They are copied and not mounted,
// because a hook that the agent wrote into the original would run on the host.
func (s *session) copyAgentHomes(ctx context.Context) error {
	for _, backend := range s.sandbox.agents.backends {
		login := backend.Login
		dir := login.Folder(s.sandbox.host().getenv("HOME"), s.sandbox.host().getenv)
		if _, err := os.Stat(dir); err != nil {
			s.sandbox.user.note("--share agent-home is skipped for %s: there is no %s", backend.Name, dir)
			continue
		}
		archive := bounded{room: maxAgentHome}
		names := filesIn(os.DirFS(dir), append(strings.Fields(notCopied), login.File))
		if err := pack(&archive, os.DirFS(dir), names); err != nil {
			return fmt.Errorf("--share agent-home: copy %s, which may hold %d MiB: %w", dir, maxAgentHome>>20, err)
		}
		copied, err := s.withoutKeys(ctx, backend, archive.data)
		if err != nil {
			return fmt.Errorf("--share agent-home: copy %s: %w", dir, err)
		}
		const unpack = `mkdir -p "$HOME/$1"; tar -xof - -C "$HOME/$1"`
		if _, err := s.script(ctx, bytes.NewReader(copied), unpack, login.Dir); err != nil {
			return fmt.Errorf("--share agent-home: copy %s: %w", dir, err)
		}
	}
	return nil
}

// filesIn lists the files and folders in `dir`, at any depth. It leaves out the top-level entries that `skip` names,
// with everything in them.
func filesIn(dir fs.FS, skip []string) (names []string) {
	_ = fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		switch skipped := slices.Contains(skip, name); {
		case err == nil && skipped && entry.IsDir():
			return fs.SkipDir
		case err == nil && !skipped:
			names = append(names, name)
		}
		return nil
	})
	return names
}

// pack writes a tar archive of the named files in `dir`, and skips any that is not a regular file. It follows symlinks
// to files, because dotfile managers make such links.
func pack(w io.Writer, dir fs.FS, names []string) error {
	archive := tar.NewWriter(w)
	for _, name := range names {
		info, err := fs.Stat(dir, name)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		file, err := dir.Open(name)
		if err != nil {
			return err
		}
		header := tar.Header{Name: name, Mode: int64(info.Mode().Perm()), Size: info.Size(), ModTime: info.ModTime()}
		err = archive.WriteHeader(&header)
		if err == nil {
			_, err = io.CopyN(archive, file, info.Size())
		}
		if err := cmp.Or(err, file.Close()); err != nil {
			return err
		}
	}
	return archive.Close()
}
