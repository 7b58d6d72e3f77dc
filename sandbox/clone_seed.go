package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ralph/loop"
	"ralph/loop/repo"
	"ralph/sandbox/internal/link"
)

const (
	seededScript = `cd "$1"; if [ -f .git/ralph-seeded ]; then echo yes; else id -u; id -g; fi`
	// unpackScript takes the workspace, the hash function, the branch and the shallow commits.
	unpackScript = `cd "$1"; rm -f .git/index.lock; git init -q --object-format="$2"; git symbolic-ref HEAD "refs/heads/$3"
[ -z "$4" ] || echo "$4" >.git/shallow
git index-pack --stdin >/dev/null`
	// checkoutScript takes the workspace, the tree and what to exclude. It reads the refs.
	checkoutScript = `cd "$1"; git update-ref --stdin; git read-tree --reset -u "$2"; git reset -q
mkdir -p .git/info; echo "$3" >.git/info/exclude`
)

// seed makes the clone, unless it has survived: from the work that came back or,
// for a new loop, from the checkout with its uncommitted changes. No ignored file goes in.
func (c *clone) seed(ctx context.Context, s loop.State) error {
	workspace := c.workspace()
	if _, err := c.script(ctx, nil, "command -v git"); err != nil {
		return loop.Problemf("a sandboxed loop needs git, and the image has none").Fix("add it to the devcontainer")
	}
	answer, err := c.script(ctx, nil, seededScript, workspace)
	ids := strings.Fields(string(answer))
	c.tip = c.host.Resolve(ctx, c.tipRef())
	if c.known = objects(s); err != nil || len(ids) != 2 {
		return err
	}
	c.progress("Copying the repository into the sandbox")
	at := s.Tree
	if at.Tree == "" {
		scan, err := c.host.Scan(ctx)
		if err != nil {
			return err
		}
		private := func(d repo.Dirty) bool { return d.Untracked && slices.Contains(c.options.Settings.Files, d.Path) }
		if at, err = c.host.Checkpoint(ctx, scan.Without(private)); err != nil {
			return err
		}
	}
	refs, err := c.ask(ctx, "for-each-ref", "--format=update %(refname) %(objectname)", c.asideRefs(), c.taskRefs()+"*")
	if err != nil {
		return err
	}
	if at.Head != "" {
		refs = strings.TrimSpace(refs + "\nupdate refs/heads/" + s.Branch + " " + at.Head)
	}
	var updates strings.Builder
	for line := range strings.Lines(refs) {
		c.known = append(c.known, strings.Fields(line)[2])
		updates.WriteString(strings.TrimSpace(line) + "\n")
	}
	c.known = slices.DeleteFunc(append(c.known, at.Tree), func(id string) bool { return !isObjectID(id) })

	layout, err := c.ask(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-object-format")
	if err != nil {
		return err
	}
	gitDir, hash, _ := strings.Cut(layout, "\n")
	shallow, _ := os.ReadFile(filepath.Join(gitDir, "shallow"))
	exclude, _ := os.ReadFile(filepath.Join(gitDir, "info", "exclude"))
	if err := c.own(ctx, workspace, ids[0]+":"+ids[1]); err != nil {
		return err
	}
	err = pipe(func(w io.Writer) error {
		return c.git(ctx, strings.NewReader(strings.Join(c.known, "\n")), w, "pack-objects", "-q", "--revs", "--stdout", "--delta-base-offset")
	}, func(r io.Reader) error {
		return c.stream(ctx, r, nil, unpackScript, workspace, hash, s.Branch, strings.TrimSpace(string(shallow)))
	})
	if err == nil {
		err = c.stream(ctx, strings.NewReader(updates.String()), nil, checkoutScript, workspace, cmp.Or(at.Tree, "--empty"), string(exclude))
	}
	if err == nil {
		err = c.copySubmodules(ctx, workspace)
	}
	if err == nil {
		err = c.stream(ctx, nil, nil, `: >"$1/.git/ralph-seeded"`, workspace)
	}
	if err != nil {
		return fmt.Errorf("copy the repository into the sandbox: %w", err)
	}
	return nil
}

// own gives a new volume, which is root's, to the user.
func (c *clone) own(ctx context.Context, dir, owner string) error {
	root, err := c.instance.Dial(ctx, "0")
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = root.Run(ctx, link.Command{Argv: []string{"chown", owner, dir}})
	return err
}

// copySubmodules copies the tracked files of the submodules, so that the project
// builds. They are no repositories inside, and changes to them do not come back.
func (c *clone) copySubmodules(ctx context.Context, workspace string) error {
	if _, err := os.Stat(filepath.Join(c.host.Dir, ".gitmodules")); err != nil {
		return nil // there are none
	}
	names, err := c.listFiles(ctx, "--recurse-submodules")
	own, ownErr := c.listFiles(ctx)
	if err := errors.Join(err, ownErr); err != nil {
		return err
	}
	maps.DeleteFunc(names, func(name string, _ bool) bool { return own[name] })
	root, err := os.OpenRoot(c.host.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return pipe(func(w io.Writer) error { return pack(w, root.FS(), slices.Sorted(maps.Keys(names))) },
		func(r io.Reader) error { return c.stream(ctx, r, nil, `tar -xof - -C "$1"`, workspace) })
}

// outsideClone returns what tells the project's files and folders that no clone gets.
// It asks git when it is first called, and withholds everything if git fails.
func (s *Sandbox) outsideClone(ctx context.Context) func(name string) bool {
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
