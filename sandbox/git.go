package sandbox

import (
	"context"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"ralph/loop/proc"
	"ralph/loop/repo"
)

// projectGit answers questions about the project's repository on the host.
type projectGit struct {
	root, owner string
	// settingsFiles lists ralph's own settings files in the project. Those that git does not track are treated like
	// files that git ignores.
	settingsFiles []string
}

func (s *Sandbox) git() projectGit {
	return projectGit{root: s.options.Project, owner: s.name, settingsFiles: s.options.Settings.Files}
}

// ask runs a git command in the project, without its hooks, and returns the output.
func (g projectGit) ask(ctx context.Context, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	exit, err := proc.Run(ctx, proc.Command{
		Argv: append([]string{"git", "-c", "core.hooksPath=" + os.DevNull}, args...),
		Dir:  g.root, Owner: g.owner, Stdout: &stdout, Stderr: &stderr,
	})
	if err == nil && exit.Code != 0 {
		err = &repo.Error{Command: "git " + args[0], Code: exit.Code, Output: stderr.String()}
	}
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// outsideClone returns a function that reports whether a file or folder would be missing from a clone of the project.
// The function asks git on its first call, and returns true for every name if git fails. If the project is not a git
// repository, it always returns false.
func (g projectGit) outsideClone(ctx context.Context) func(name string) bool {
	if !repo.IsRoot(g.root) {
		return func(string) bool { return false }
	}
	cloned := sync.OnceValue(func() map[string]bool {
		flags := []string{"--others", "--exclude-standard"}
		for _, private := range g.settingsFiles {
			flags = append(flags, "--exclude=/"+private)
		}
		names, _ := g.listFiles(ctx, "--recurse-submodules")
		untracked, _ := g.listFiles(ctx, flags...)
		maps.Copy(names, untracked)
		for _, name := range slices.Collect(maps.Keys(names)) {
			for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
				names[dir] = true
			}
		}
		return names
	})
	return func(name string) bool { return !cloned()[name] }
}

func (g projectGit) listFiles(ctx context.Context, flags ...string) (map[string]bool, error) {
	listed, err := g.ask(ctx, append([]string{"ls-files", "-z"}, flags...)...)
	names := map[string]bool{}
	for name := range strings.FieldsFuncSeq(listed, func(r rune) bool { return r == 0 }) {
		names[name] = true
	}
	return names, err
}
