package sandbox

import (
	"context"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/repo"
	"ralph/loop/store"
)

// ask runs git in the project, without its hooks, for a short answer.
func (s *Sandbox) ask(ctx context.Context, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	exit, err := proc.Run(ctx, proc.Command{
		Argv: append([]string{"git", "-c", "core.hooksPath=" + os.DevNull}, args...),
		Dir:  s.options.Project, Owner: s.name, Stdout: &stdout, Stderr: &stderr,
	})
	if err == nil && exit.Code != 0 {
		err = &repo.Error{Command: "git " + args[0], Code: exit.Code, Output: stderr.String()}
	}
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// withheld lists the protected files that no container of the loop gets. One that git ignores may be a secret, and a
// local configuration may hold one. The loop's own prompts and scripts go in.
func (r *Run) withheld(ctx context.Context) ([]string, error) {
	s, err := r.loop.State()
	if err != nil || r.shared != nil {
		return nil, err
	}
	if known, ok := r.withheldBySum.Load(s.Pins.Protected); ok {
		return known.([]string), nil
	}
	protected, err := r.loop.Journal.Pinned(s.Pins.Protected)
	if err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(protected)), func(name string) bool {
		return folder.Within(name, ".github/hooks") || folder.Within(name, store.RalphDir) && !isLocalSettings(name)
	})
	private := r.git.WorkTree().Ignored(ctx, names)
	for _, name := range names {
		if isLocalSettings(name) {
			private = append(private, name)
		}
	}
	r.withheldBySum.Store(s.Pins.Protected, private)
	return private, ctx.Err()
}

func isLocalSettings(name string) bool { return strings.Contains(path.Base(name), ".local.") }

// outsideClone returns what tells the project's files and folders that no clone gets.
// It asks git when it is first called, and withholds everything if git fails. A folder without git has no such files.
func (s *Sandbox) outsideClone(ctx context.Context) func(name string) bool {
	if !repo.IsRoot(s.options.Project) {
		return func(string) bool { return false }
	}
	cloned := sync.OnceValue(func() map[string]bool {
		flags := []string{"--others", "--exclude-standard"}
		for _, private := range s.options.Settings.Files {
			flags = append(flags, "--exclude=/"+private)
		}
		names, _ := s.listFiles(ctx, "--recurse-submodules")
		untracked, _ := s.listFiles(ctx, flags...)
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

func (s *Sandbox) listFiles(ctx context.Context, flags ...string) (map[string]bool, error) {
	listed, err := s.ask(ctx, append([]string{"ls-files", "-z"}, flags...)...)
	names := map[string]bool{}
	for name := range strings.FieldsFuncSeq(listed, func(r rune) bool { return r == 0 }) {
		names[name] = true
	}
	return names, err
}
