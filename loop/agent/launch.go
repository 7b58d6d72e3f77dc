package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/repo"
)

// launch builds the command line, the variables and the temporary files for one start of a CLI.
type launch struct {
	Request
	access    loop.Access
	argv, env []string
	// allowedCommands holds the first words of each shell command that workspace access allows.
	allowedCommands []string
	// afterExit, if set, completes the transcript from files that the CLI has left behind.
	afterExit func(*transcript)
	// scratch is a private temporary folder. It is made on first use, and deleted when the run has ended.
	scratch string
	// err is the first error that occurred while the launch was built.
	err error
}

// newLaunch prepares a start of the backend's CLI. The caller must check the launch's err, and close the launch.
func newLaunch(b Backend, req Request) *launch {
	l := &launch{Request: req, access: accessLevel(req.Permissions), env: slices.Clone(req.Env)}
	l.Agent.Args, _ = withoutFlags(req.Agent.Args, b.accessFlags...)
	l.Dir, l.err = filepath.Abs(req.Dir)
	l.Stall = b.stallFor(req)

	if l.access == loop.AccessWorkspace {
		l.allowedCommands = workspaceCommands(l.Dir, l.Gates)
	} else {
		l.Permissions.AllowTools = nil
		l.Permissions.AllowURLs = nil
	}
	if l.access == loop.AccessRead {
		l.MCPServers = nil
	}
	// A heading is put before a prompt that begins with a slash, because the CLI would otherwise take the prompt for
	// one of its own commands.
	if b.Name != loop.BackendCommand && strings.HasPrefix(strings.TrimSpace(l.Prompt), "/") {
		l.Prompt = "The task:\n\n" + l.Prompt
	}

	l.argv = []string{cmp.Or(req.Agent.Command, b.Program)}
	b.launch(l)
	l.add(l.Agent.Args...)
	return l
}

func (l *launch) close() {
	if l.scratch != "" {
		_ = os.RemoveAll(l.scratch)
	}
}

func (l *launch) add(args ...string) { l.argv = append(l.argv, args...) }

// addOption adds a flag with its value to the command line, unless the value is empty.
func (l *launch) addOption(flag, value string) {
	if value != "" {
		l.add(flag, value)
	}
}

func (l *launch) setenv(name, value string) { l.env = append(l.env, name+"="+value) }

// setenvDefault sets a variable for the CLI, unless the user has already set that variable.
func (l *launch) setenvDefault(name, value string) {
	if os.Getenv(name) == "" {
		l.env = slices.Insert(l.env, 0, name+"="+value)
	}
}

// keepError makes the launch fail with err, unless err is nil or the launch has already failed.
func (l *launch) keepError(err error) { l.err = cmp.Or(l.err, err) }

// scratchPath returns a path in the launch's temporary folder, and makes the folders that lead to that path.
func (l *launch) scratchPath(name string) string {
	if l.scratch == "" && l.err == nil {
		l.scratch, l.err = os.MkdirTemp("", "ralph-agent-")
	}
	if l.err != nil {
		return ""
	}
	path := filepath.Join(l.scratch, name)
	l.keepError(os.MkdirAll(filepath.Dir(path), 0o700))
	return path
}

// writeFile writes a file in the launch's temporary folder and returns its path. Secrets belong in such a file, because
// other users can read a command line but not this folder.
func (l *launch) writeFile(name, content string) string {
	path := l.scratchPath(name)
	l.keepError(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// workTreeRoot returns the top of the git work tree that holds dir. Outside a repository it returns dir.
func workTreeRoot(dir string) string {
	for above := dir; above != filepath.Dir(above); above = filepath.Dir(above) {
		if repo.IsRoot(above) {
			return above
		}
	}
	return dir
}

// projectDirs returns the top of the work tree that holds dir, followed by dir itself if that is another folder.
func projectDirs(dir string) []string { return slices.Compact([]string{workTreeRoot(dir), dir}) }
