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

// Checkouts are the clean checkouts of a loop: copies in which gates and hooks run, and no agent works. They are
// reused, so preparing one writes only the files that have changed. Checkouts is safe for concurrent use.
type Checkouts struct {
	Loop    *store.Loop
	Trusted *protect.Trusted
	// ForCritic says that these checkouts are a separate set, which only the critic uses.
	ForCritic bool
	// Sandbox runs the checkouts' programs. If it is nil, they run on this machine.
	Sandbox workspace.Sandbox

	mu   sync.Mutex
	free []*Copy
	made int
	// landed holds the sequence numbers of the turns whose work has landed.
	landed map[int]bool
}

// Take returns a checkout that no one else is using, with the files of the checkpoint `at`, and a function that gives
// the checkout back. It makes a new checkout only if all others are in use.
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
	if err := all.fill(ctx, c, at); err != nil {
		release()
		return nil, nil, err
	}
	return c, release, nil
}

// fill writes the files of the checkpoint `at`, and then the trusted copies, into the checkout c.
func (all *Checkouts) fill(ctx context.Context, c *Copy, at loop.Checkpoint) error {
	s, err := all.Loop.State()
	if err != nil {
		return err
	}
	if all.Sandbox != nil {
		if err := all.renewIfSpoiled(ctx, c, s); err != nil {
			return err
		}
	}
	if _, err := c.hold(ctx, s); err != nil {
		return err
	}
	if err := c.Reset(ctx, at); err != nil {
		return err
	}
	return all.Trusted.CopyTo(s, c.Folder)
}

// Landed records that a turn's work is on the branch. The containers in which that work was checked may then be reused
// for other turns.
func (all *Checkouts) Landed(turn loop.Turn) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.landed == nil {
		all.landed = map[int]bool{}
	}
	all.landed[turn.Seq] = true
}

// Spoil prevents the reuse of the containers in which a turn's work was checked. It is called if the work was checked
// on top of another claim. That claim's code has run in the containers too, and the claim may never land.
func (all *Checkouts) Spoil(turn loop.Turn) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, c := range all.free {
		if c.lastTurn == turn.Seq {
			c.lastTurn = noTurn
		}
	}
}

// noTurn is the value of Copy.lastTurn that marks a checkout's container as unfit for reuse. In a sandbox, such a
// checkout gets a new container before it is used again.
const noTurn = -1

// renewIfSpoiled gives a checkout a new container if the old container has run another turn's work that did not land.
// That work may have replaced a program or a dependency there, and no commit would show the change.
func (all *Checkouts) renewIfSpoiled(ctx context.Context, c *Copy, s loop.State) error {
	earlier := c.lastTurn
	c.lastTurn = 0
	if turn := s.Workers[c.spec.Worker].Turn; turn != nil {
		c.lastTurn = turn.Seq
	}
	all.mu.Lock()
	isSpoiled := earlier != 0 && earlier != c.lastTurn && !all.landed[earlier]
	all.mu.Unlock()
	if !isSpoiled {
		return nil
	}
	c.forgetInstalls(s)
	return c.machine.Close(ctx)
}

// next takes a free checkout for a worker, or opens a new checkout if none is free. It prefers the checkout that the
// worker used last, and then the most recently used checkout that needs no new container.
func (all *Checkouts) next(ctx context.Context, worker int) (*Copy, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.free) > 0 {
		i := slices.IndexFunc(all.free, func(c *Copy) bool { return c.spec.Worker == worker })
		if i < 0 {
			isClean := func(c *Copy) bool { return c.lastTurn == 0 || all.landed[c.lastTurn] }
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

// name returns the folder name of the checkout with the given index.
func (all *Checkouts) name(index int) string {
	if all.ForCritic {
		return "critic-" + strconv.Itoa(index+1)
	}
	return "check-" + strconv.Itoa(index+1)
}

func (all *Checkouts) open(ctx context.Context, index int) (*Copy, error) {
	return Open(ctx, Spec{
		Loop: all.Loop, Trusted: all.Trusted, Sandbox: all.Sandbox,
		Name: all.name(index), ForChecks: true, HasAgent: all.ForCritic,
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

// restFile is the name of an empty file that [Checkouts.Rest] writes for each checkout. The file's modification time
// records when the loop's agents stopped working, as they do for a pause.
const restFile = "resting"

// Rest records in each checkout that no agent has worked since the time `since`, for example because the loop is
// paused. [Checkouts.Refresh] later uses that time to find the ignored files that a person has written in the project.
// If a checkout already has a recorded time, that time is kept.
func (all *Checkouts) Rest(since time.Time) {
	for _, dir := range all.folders() {
		stamp := filepath.Join(dir, restFile)
		if folder.Exists(stamp) {
			continue
		}
		if err := os.WriteFile(stamp, nil, 0o600); err == nil {
			_ = os.Chtimes(stamp, since, since)
		}
	}
}

// Refresh copies into each checkout the ignored files that a person has written in the project since the time that
// [Checkouts.Rest] recorded. No checkout may be in use.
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

// Remove deletes the checkouts. No checkout may be in use.
func (all *Checkouts) Remove() error {
	all.forget()
	for _, dir := range slices.Backward(all.folders()) {
		if all.Sandbox != nil {
			// The error is dropped because anything left over is removed with the rest of the loop's containers.
			_ = all.Sandbox.Machine(workspace.Guest{Name: filepath.Base(dir)}).Close(context.Background())
		}
		if err := os.RemoveAll(filepath.Join(dir, recordFile)); err != nil {
			return err
		}
		if err := filecopy.RemoveAll(dir); err != nil {
			return err
		}
	}
	_ = os.Remove(all.Loop.WorkspacesDir()) // The folder stays if it still holds a worker's copy.
	return nil
}
