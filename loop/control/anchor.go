package control

import (
	"context"
	"slices"
	"sync"

	"ralph/loop"
	"ralph/loop/repo"
	"ralph/loop/store"
)

// anchor keeps a git ref that points to the trees of a loop's checkpoints. A tree with uncommitted or staged changes is
// in no commit, so `git gc` would otherwise prune it.
type anchor struct {
	loop *store.Loop
	git  *repo.Repo

	mu   sync.Mutex
	held []string
}

func (a *anchor) ref() string { return a.loop.Ref("checkpoints") }

// hold makes the anchor's ref point to the trees of the loop's current checkpoints. A failure is ignored, because the
// trees still exist until git prunes them.
func (a *anchor) hold(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s, err := a.loop.State()
	if err != nil {
		return
	}
	trees := uncommittedTrees(s)
	if len(trees) == 0 || slices.Equal(trees, a.held) {
		return
	}
	if err := a.git.Refs().KeepTrees(ctx, a.ref(), trees); err == nil {
		a.held = trees
	}
}

// release deletes the anchor's ref, which lets git prune the checkpoints. Call it only for a loop that will not be
// resumed.
func (a *anchor) release(ctx context.Context) { _ = a.git.Refs().Delete(ctx, a.ref()) }

func uncommittedTrees(s loop.State) []string {
	var trees []string
	for _, point := range s.Checkpoints() {
		if point.Tree != point.Head {
			trees = append(trees, point.Tree)
		}
		if point.Index != "" {
			trees = append(trees, point.Index)
		}
	}
	slices.Sort(trees)
	return slices.Compact(trees)
}
