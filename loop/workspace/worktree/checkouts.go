package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// Checkouts are the clean checkouts of a loop: copies in which gates and hooks run, and no agent works.
// They are used again and again, so a check costs what its change costs. Checkouts is safe for concurrent use.
type Checkouts struct {
	Loop    *store.Loop
	Trusted *protect.Trusted
	// ForCritic makes them a separate set, for the critic alone.
	ForCritic bool
	// Sandbox is as in [Spec].
	Sandbox workspace.Sandbox

	mu   sync.Mutex
	free []*Copy
	made int
	// landed holds the turns whose work has landed.
	landed map[int]bool
}

// Take returns a checkout that no one else is using. There is a second only if two are needed at once.
func (all *Checkouts) Take(ctx context.Context, worker int, at loop.Checkpoint) (workspace.Workspace, func(), error) {
	c, err := all.next(ctx, worker)
	if err != nil {
		return nil, nil, err
	}
	release := func() {
		c.machine.Release()
		all.mu.Lock()
		defer all.mu.Unlock()
		all.free = slices.Insert(all.free, 0, c)
	}
	c.spec.Worker = worker
	s, err := all.Loop.State()
	if err == nil && all.Sandbox != nil {
		err = all.renewIfSpoiled(ctx, c, s)
	}
	if err == nil {
		_, err = c.hold(ctx, s)
	}
	if err == nil {
		err = c.Reset(ctx, at)
	}
	if err == nil {
		err = all.Trusted.CopyTo(s, c.Folder)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return c, release, nil
}

// Landed says that the work of a turn is on the branch, where a person can see what it does.
func (all *Checkouts) Landed(turn loop.Turn) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.landed == nil {
		all.landed = map[int]bool{}
	}
	all.landed[turn.Seq] = true
}

// Spoil says that the work of a turn has run together with other work that may not land.
func (all *Checkouts) Spoil(turn loop.Turn) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, c := range all.free {
		if c.checked == turn.Seq {
			c.checked = noTurn
		}
	}
}

// noTurn stands for work that never lands.
const noTurn = -1

// renewIfSpoiled gives a checkout a new container if work has run in it that did not land. Such work may have replaced a
// program or a dependency there, and no commit would show that.
func (all *Checkouts) renewIfSpoiled(ctx context.Context, c *Copy, s loop.State) error {
	earlier := c.checked
	c.checked = 0
	if turn := s.Workers[c.spec.Worker].Turn; turn != nil {
		c.checked = turn.Seq
	}
	all.mu.Lock()
	isSpoiled := earlier != 0 && earlier != c.checked && !all.landed[earlier]
	all.mu.Unlock()
	if !isSpoiled {
		return nil
	}
	c.forgetInstalls(s)
	return c.machine.Close(ctx)
}

// next prefers the checkout that the worker had last, and then the latest whose container can stay.
func (all *Checkouts) next(ctx context.Context, worker int) (*Copy, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.free) > 0 {
		i := slices.IndexFunc(all.free, func(c *Copy) bool { return c.spec.Worker == worker })
		if i < 0 {
			isClean := func(c *Copy) bool { return c.checked == 0 || all.landed[c.checked] }
			i = max(slices.IndexFunc(all.free, isClean), 0)
		}
		c := all.free[i]
		all.free = slices.Delete(all.free, i, i+1)
		return c, nil
	}
	c, err := all.open(ctx, all.made)
	if err == nil {
		all.made++
	}
	return c, err
}

// name is that of the folder of the checkout with an index.
func (all *Checkouts) name(index int) string {
	if all.ForCritic {
		return "critic-" + strconv.Itoa(index+1)
	}
	return "check-" + strconv.Itoa(index+1)
}

func (all *Checkouts) open(ctx context.Context, index int) (*Copy, error) {
	return Open(ctx, Spec{
		Loop: all.Loop, Trusted: all.Trusted, Sandbox: all.Sandbox, Name: all.name(index), ForChecks: true, HasAgent: all.ForCritic,
	})
}

func (all *Checkouts) folders() []string {
	dirs := []string{}
	for index := 0; ; index++ {
		dir := filepath.Join(all.Loop.WorkspacesDir(), all.name(index))
		if !folder.Exists(dir) {
			return dirs
		}
		dirs = append(dirs, dir)
	}
}

// restFile is stamped with the time at which the loop's agents stopped.
const restFile = "resting"

// Rest records that no agent has run since a time, so that whatever is written in the project after it is a person's.
func (all *Checkouts) Rest(since time.Time) {
	for _, dir := range all.folders() {
		stamp := filepath.Join(dir, restFile)
		if !folder.Exists(stamp) && os.WriteFile(stamp, nil, 0o600) == nil {
			_ = os.Chtimes(stamp, since, since)
		}
	}
}

// Refresh gives the checkouts the ignored files that a person has written since Rest. None may be in use.
func (all *Checkouts) Refresh(ctx context.Context) error {
	all.forget()
	for index, dir := range all.folders() {
		stamp := filepath.Join(dir, restFile)
		info, err := os.Stat(stamp)
		if err != nil {
			continue
		}
		c, err := all.open(ctx, index)
		if err != nil {
			return err
		}
		if err := c.Refresh(ctx, info.ModTime()); err != nil {
			return err
		}
		if err := os.Remove(stamp); err != nil {
			return err
		}
	}
	return nil
}

func (all *Checkouts) forget() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.free, all.made = nil, 0
}

// Remove deletes the checkouts. None may be in use.
func (all *Checkouts) Remove() error {
	all.forget()
	for _, dir := range slices.Backward(all.folders()) {
		if all.Sandbox != nil {
			// What is left of it goes with the rest of the loop's containers.
			_ = all.Sandbox.Machine(workspace.Guest{Name: filepath.Base(dir)}).Close(context.Background())
		}
		if err := os.RemoveAll(filepath.Join(dir, recordFile)); err != nil {
			return err
		}
		if err := filecopy.RemoveAll(dir); err != nil {
			return err
		}
	}
	_ = os.Remove(all.Loop.WorkspacesDir()) // it stays if a worker's copy is in it
	return nil
}
