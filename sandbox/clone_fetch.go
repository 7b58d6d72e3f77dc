package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/repo"
)

// maxPack is the size limit of the objects that come back at one time.
const maxPack = "2147483648"

// strayRef starts the name of a ref for commits that are on no branch of ralph's.
const strayRef = "stray-"

const (
	// packScript takes the workspace and the objects that are wanted. It reads those that the host has.
	packScript = `cd "$1"; shift
{ printf '%s\n' "$@"; git cat-file --batch-check='^%(objectname)' | grep '^\^' || true; } | git pack-objects -q --revs --stdout`
	// unstorableScript takes the workspace. It lists other repositories, files
	// over repo's limit of 100 MiB, and what has changed in a submodule.
	unstorableScript = `cd "$1"; {
git ls-files -oz --exclude-standard | tr '\0' '\n' | while IFS= read -r name; do find "./$name" -prune \( -type d -o -size +204800 \); done
git ls-files -sz | tr '\0' '\n' | grep ^160000 | cut -f 2 | while IFS= read -r dir; do find "./$dir" -type f -newer .git/ralph-seeded; done
} 2>/dev/null | head -n 20 | cut -c 3-`
	// strayScript takes the workspace, the branch, the last commit that ralph saw on it, and the starts of the refs
	// that cross. It gives such a ref to the agent's own branches and stashes. No person can move a clone
	// back to the branch, so it does that too, with the files as they are, and says so.
	strayScript = `cd "$1"; on=$(git symbolic-ref -q HEAD || true)
if [ "$on" != "refs/heads/$2" ]; then
	git add -A
	git diff --cached --quiet ||
		git -c core.hooksPath=/dev/null -c user.name=ralph -c user.email=ralph@localhost commit -qm 'wip: uncommitted work in the sandbox'
fi
for id in $(git for-each-ref --format='%(objectname)' refs/heads; git stash list --format=%H || true; git rev-parse -q --verify HEAD); do
	git merge-base --is-ancestor $id "$3" || [ -n "$(git for-each-ref --contains $id "$4" "$5*")" ] ||
		git update-ref "$4` + strayRef + `$(git rev-parse --short $id)" $id
done
[ "$on" = "refs/heads/$2" ] || { git rebase --quit || true; git symbolic-ref HEAD "refs/heads/$2"; git reset -q; echo moved; }`
)

// rescue looks, as a run ends, for what the agent has made that no event names.
func (c *clone) rescue(ctx context.Context, s loop.State) {
	left, err := c.script(ctx, nil, unstorableScript, c.workspace())
	moved, strayErr := c.script(ctx, nil, strayScript, c.workspace(), s.Branch, s.Tree.Head, c.asideRefs(), c.taskRefs())
	what := loop.Abbreviate(strings.Split(strings.TrimSpace(string(left)), "\n")) + " cannot come back in a commit"
	if err = errors.Join(err, strayErr); err != nil {
		what = fmt.Sprintf("Some work may not have come back (%v)", err)
	}
	if c.holdsMore = err != nil || len(left)+len(moved) > 0; err != nil || len(left) > 0 {
		c.note("%s, so the clone stays: copy from it with `docker cp %s:%s/PATH .`, then run `ralph sandbox clean --force`", what, c.containerName, c.workspace())
	}
}

// fetch brings back what a loop in state s has made, and the refs that hold work it set aside.
func (c *clone) fetch(ctx context.Context, s loop.State, withRefs bool) (err error) {
	var refs map[string]string
	if withRefs {
		if refs, err = c.listRefs(ctx); err != nil {
			return err
		}
	}
	if err := c.fetchObjects(ctx, slices.AppendSeq(objects(s), maps.Values(refs))); err != nil {
		return err
	}
	for _, ref := range slices.Sorted(maps.Keys(refs)) {
		if err := c.keepRef(ctx, ref, refs[ref]); err != nil {
			return err
		}
	}
	return errors.Join(c.moveBranch(ctx, s), c.keepWork(ctx, s.Tree))
}

// listRefs returns those of the clone's refs that may cross, with their objects.
func (c *clone) listRefs(ctx context.Context) (map[string]string, error) {
	listed, err := c.script(ctx, nil, `cd "$1"; git for-each-ref --format='%(refname) %(objectname)' "$2" "$3*"`, c.workspace(), c.asideRefs(), c.taskRefs())
	refs := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		ref, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		for _, prefix := range []string{c.asideRefs(), c.taskRefs()} {
			if name, ok := strings.CutPrefix(ref, prefix); ok && name == repo.RefName(name) {
				refs[ref] = id
			}
		}
	}
	return refs, err
}

func (c *clone) fetchObjects(ctx context.Context, needed []string) error {
	wanted := slices.DeleteFunc(slices.Clone(needed), func(id string) bool { return slices.Contains(c.known, id) })
	if len(wanted) == 0 {
		return nil
	} else if slices.ContainsFunc(wanted, func(id string) bool { return !isObjectID(id) }) {
		return errors.New("the sandbox named something that is no git object")
	}
	var have strings.Builder
	for _, id := range c.known {
		fmt.Fprintf(&have, "%s\n%[1]s^{tree}\n", id)
	}
	err := pipe(func(w io.Writer) error {
		return c.stream(ctx, strings.NewReader(have.String()), w, packScript, append([]string{c.workspace()}, wanted...)...)
	}, func(r io.Reader) error {
		return c.git(ctx, r, nil, "unpack-objects", "-q", "--strict", "--max-input-size="+maxPack)
	})
	if err == nil {
		c.known = needed
	}
	return err
}

// setRef sets one of the host's refs. With a reflog, a second use of the name loses nothing.
func (c *clone) setRef(ctx context.Context, ref, id string, expected ...string) error {
	_, err := c.ask(ctx, append([]string{"update-ref", "--create-reflog", ref, id}, expected...)...)
	return err
}

// findRef returns what one of the host's refs names, and whether a work tree has it checked out.
func (c *clone) findRef(ctx context.Context, ref string) (id string, checkedOut bool) {
	found, _ := c.ask(ctx, "for-each-ref", "--count=1", "--format=%(objectname) %(worktreepath)", ref)
	id, checkout, _ := strings.Cut(found, " ")
	return id, checkout != ""
}

// keepRef copies a ref of the clone, but moves none back, and none under a person's feet.
func (c *clone) keepRef(ctx context.Context, ref, id string) error {
	switch old, checkedOut := c.findRef(ctx, ref); {
	case old != "" && c.host.History().Descends(ctx, old, id):
		return nil
	case checkedOut:
		return c.keepRef(ctx, c.asideRefs()+strayRef+id[:7], id)
	case strings.HasPrefix(ref, c.asideRefs()+strayRef):
		c.note("Work that is not on the loop's branch is at %s", ref)
	}
	return c.setRef(ctx, ref, id)
}

// moveBranch moves the loop's branch, unless a person has checked it out or added to it.
func (c *clone) moveBranch(ctx context.Context, s loop.State) error {
	head, ref := s.Tree.Head, "refs/heads/"+s.Branch
	if head == c.tip || head == "" || c.tip == "" && head == s.Origin.Head {
		return nil
	}
	if err := c.setRef(ctx, c.tipRef(), head); err != nil {
		return err
	}
	if old, checkedOut := c.findRef(ctx, ref); checkedOut || old != c.tip && !c.host.History().Descends(ctx, head, old) {
		c.note("%s is checked out or has commits of yours, so it is not moved: the loop's newest work is at %s", s.Branch, c.tipRef())
	} else if c.setRef(ctx, ref, head, old) != nil {
		c.note("git cannot set the branch %s, perhaps since another's name is in the way: the loop's newest work is at %s", s.Branch, c.tipRef())
	}
	c.tip = head
	return nil
}

// keepWork keeps what is not committed under a ref.
func (c *clone) keepWork(ctx context.Context, at loop.Checkpoint) (err error) {
	switch {
	case at == c.work || at.Tree == "":
	case at == repo.Clean(at.Head):
		_, err = c.ask(ctx, "update-ref", "-d", c.workRef())
	default:
		var commit string
		if commit, err = c.host.Pack(ctx, at, "wip: uncommitted work in the sandbox"); err == nil {
			err = c.setRef(ctx, c.workRef(), commit)
		}
	}
	c.work = at
	return err
}

// leftUncommitted reports whether the loop has made changes that are in no commit.
func leftUncommitted(s loop.State) bool {
	start := s.Origin
	if s.Contract.SCM.Commit && s.HasJobInPlace() {
		start = s.Workers[0].Job.Base
	} else if s.Contract.SCM.Commit || s.Contract.Goal.Preset.WritesDocument() {
		return false
	}
	return s.Tree != repo.Clean(s.Tree.Head) && s.Tree != start
}
