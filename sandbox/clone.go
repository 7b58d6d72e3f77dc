package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/repo"
	"ralph/sandbox/internal/link"
)

// maxPack is the size limit of the objects that come back at one time.
const maxPack = "2147483648"

// clone moves git objects between the project and a loop's private clone. They
// travel as packs, not as bundle files: git checks the objects of a bundle only since 2.46.
type clone struct {
	*session
	host *repo.Repo
	id   string
	// known holds objects that both sides have, with all that they lead to.
	known []string
	// tip and work are what the branch and the ref of uncommitted work were last set to.
	tip  string
	work loop.Checkpoint
}

func (c *clone) prefixes() []string {
	return []string{"refs/ralph/" + c.id + "/", "refs/heads/ralph/" + c.id + "-"}
}

// The refs that the host keeps for itself, where no task's name can collide with them.
func (c *clone) tipRef() string  { return "refs/ralph/sandbox/" + c.id + "/tip" }
func (c *clone) workRef() string { return "refs/ralph/sandbox/" + c.id + "/uncommitted" }

// git runs git in the project. No hook sees what a sandbox sent.
func (c *clone) git(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	exit, err := proc.Run(ctx, proc.Command{
		Argv: append([]string{"git", "-c", "core.hooksPath=" + os.DevNull}, args...),
		Dir:  c.host.Dir, Owner: c.id, Stdin: stdin, Stdout: stdout, Stderr: &stderr,
	})
	if err == nil && exit.Code != 0 {
		err = &repo.Error{Command: "git " + args[0], Code: exit.Code, Output: stderr.String()}
	}
	return err
}

func (c *clone) ask(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := c.git(ctx, nil, &out, args...)
	return strings.TrimSpace(out.String()), err
}

// pipe runs produce into consume. The error of the one that fails first comes first.
func pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	r, w := io.Pipe()
	failures := make(chan error, 2)
	go func() {
		failures <- produce(w)
		_ = w.Close()
	}()
	failures <- consume(r)
	_ = r.Close()
	return cmp.Or(<-failures, <-failures)
}

// objects names the commits and trees that a loop in state s may need again.
func objects(s loop.State) []string {
	points := []loop.Checkpoint{s.Origin, s.Tree}
	for _, w := range s.Workers {
		points = append(points, w.Job.Base, w.Job.Safe, w.Parked.Base, w.Parked.Safe)
		for _, j := range []*loop.Judgement{w.Job.Last, w.Parked.Last, w.Landing} {
			if j != nil {
				points = append(points, j.Tree, loop.Checkpoint{Head: j.Commit})
			}
		}
		if w.Queued != nil {
			points = append(points, loop.Checkpoint{Head: w.Queued.Work, Tree: w.Queued.Onto})
		}
	}
	var ids []string
	for _, point := range points {
		ids = append(ids, point.Head, point.Tree)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" })
}

func isObjectID(id string) bool {
	return (len(id) == 40 || len(id) == 64) && strings.Trim(id, "0123456789abcdef") == ""
}

const (
	seededScript = `cd "$1"; if [ -f .git/ralph-seeded ]; then echo yes; else id -u; id -g; fi`
	// unpackScript takes the workspace, the hash function, the branch and the shallow commits.
	unpackScript = `cd "$1"; rm -f .git/index.lock; git init -q --object-format="$2"; git symbolic-ref HEAD "refs/heads/$3"
[ -z "$4" ] || echo "$4" >.git/shallow
git index-pack --stdin >/dev/null`
	// checkoutScript takes the workspace, the tree and what to exclude. It reads the refs.
	checkoutScript = `cd "$1"; git update-ref --stdin; git read-tree --reset -u "$2"; git reset -q
mkdir -p .git/info; echo "$3" >.git/info/exclude`
	// packScript takes the workspace and the objects that are wanted. It reads those that the host has.
	packScript = `cd "$1"; shift
{ printf '%s\n' "$@"; git cat-file --batch-check='^%(objectname)' | grep '^\^' || true; } | git pack-objects -q --revs --stdout`
)

// seed makes the clone, unless it has survived: from the work that came back or,
// for a new loop, from the checkout with its uncommitted changes. No ignored file goes in.
func (c *clone) seed(ctx context.Context, s loop.State) error {
	workspace := c.record.Image.Container.Workspace
	if _, err := c.script(ctx, nil, "command -v git"); err != nil {
		return errors.New("a sandboxed loop needs git, and the image has none: add it to the devcontainer")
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
	refs, err := c.ask(ctx, "for-each-ref", "--format=update %(refname) %(objectname)", c.prefixes()[0], c.prefixes()[1]+"*")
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
	root, err := c.dial(ctx, c.record.ID, "0")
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
	all, err := c.ask(ctx, "ls-files", "-z", "--recurse-submodules")
	own, ownErr := c.ask(ctx, "ls-files", "-z")
	if err := errors.Join(err, ownErr); err != nil {
		return err
	}
	names := map[string]bool{}
	for name := range strings.SplitSeq(all, "\x00") {
		names[name] = true
	}
	for name := range strings.SplitSeq(own, "\x00") {
		delete(names, name)
	}
	delete(names, "")
	root, err := os.OpenRoot(c.host.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return pipe(func(w io.Writer) error { return pack(w, root.FS(), slices.Sorted(maps.Keys(names))) },
		func(r io.Reader) error { return c.stream(ctx, r, nil, `tar -xof - -C "$1"`, workspace) })
}

// fetch brings back what a loop in state s has made, and the refs that hold work it set aside.
func (c *clone) fetch(ctx context.Context, s loop.State, withRefs bool) error {
	workspace, refs := c.record.Image.Container.Workspace, map[string]string{}
	if withRefs {
		listed, err := c.script(ctx, nil, `cd "$1"; git for-each-ref --format='%(refname) %(objectname)' "$2" "$3*"`, workspace, c.prefixes()[0], c.prefixes()[1])
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(listed)) {
			ref, id, _ := strings.Cut(strings.TrimSpace(line), " ")
			for _, prefix := range c.prefixes() {
				if name, ok := strings.CutPrefix(ref, prefix); ok && name == repo.RefName(name) {
					refs[ref] = id
				}
			}
		}
	}
	needed := slices.AppendSeq(objects(s), maps.Values(refs))
	wanted := slices.DeleteFunc(slices.Clone(needed), func(id string) bool { return slices.Contains(c.known, id) })
	if slices.ContainsFunc(wanted, func(id string) bool { return !isObjectID(id) }) {
		return errors.New("the sandbox named something that is no git object")
	}
	if len(wanted) > 0 {
		var have strings.Builder
		for _, id := range c.known {
			fmt.Fprintf(&have, "%s\n%[1]s^{tree}\n", id)
		}
		err := pipe(func(w io.Writer) error {
			return c.stream(ctx, strings.NewReader(have.String()), w, packScript, append([]string{workspace}, wanted...)...)
		}, func(r io.Reader) error {
			return c.git(ctx, r, nil, "unpack-objects", "-q", "--strict", "--max-input-size="+maxPack)
		})
		if err != nil {
			return err
		}
		c.known = needed
	}
	for ref, id := range refs {
		if _, err := c.ask(ctx, "update-ref", "--create-reflog", ref, id); err != nil {
			return err
		}
	}
	return errors.Join(c.moveBranch(ctx, s), c.keepWork(ctx, s.Tree))
}

// moveBranch moves the loop's branch, unless a person has checked it out or added to it.
func (c *clone) moveBranch(ctx context.Context, s loop.State) error {
	head, ref := s.Tree.Head, "refs/heads/"+s.Branch
	if head == c.tip || head == "" || c.tip == "" && head == s.Origin.Head {
		return nil
	}
	if _, err := c.ask(ctx, "update-ref", "--create-reflog", c.tipRef(), head); err != nil {
		return err
	}
	found, err := c.ask(ctx, "for-each-ref", "--format=%(objectname) %(worktreepath)", ref)
	old, checkout, _ := strings.Cut(found, " ")
	if err == nil && checkout == "" && (old == c.tip || c.host.Descends(ctx, head, old)) {
		_, err = c.ask(ctx, "update-ref", "--create-reflog", ref, head, old)
	} else if err == nil {
		c.note("%s is checked out or has commits of yours, so it is not moved: the loop's newest work is at %s", s.Branch, c.tipRef())
	}
	c.tip = head
	return err
}

// keepWork keeps what is not committed under a ref.
func (c *clone) keepWork(ctx context.Context, at loop.Checkpoint) (err error) {
	switch {
	case at == c.work || at.Tree == "":
	case at == repo.Clean(at.Head):
		err = c.host.Forget(ctx, c.workRef())
	default:
		_, err = c.host.Keep(ctx, c.workRef(), at, "wip: uncommitted work in the sandbox")
	}
	c.work = at
	return err
}

// unfinished reports whether the loop has left changes that are in no commit.
func (*clone) unfinished(s loop.State) bool {
	worker, open := s.MainJob()
	return open && s.Tree != repo.Clean(s.Tree.Head) && s.Tree != s.Workers[worker].Job.Base
}
