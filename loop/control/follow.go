package control

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/protect"
)

// editorGrace is how long a list must stay unchanged before it is read, because an editor may save in several steps.
const editorGrace = 300 * time.Millisecond

// follower watches the user's copy of the list for a loop that waits for new tasks. Only worker 0 uses it.
type follower struct {
	// seen holds the sizes and modification times of the list's files at the last poll, as stampOf returns them. The
	// field `read` holds the same for the last time that the list was read. The field `since` is when `seen` last
	// changed.
	seen, read string
	since      time.Time
	nextLook   time.Time
	// offered holds the tasks that editedList has last read from the user's copy.
	offered []loop.Task
}

// editedList returns the tasks in the user's copy of the list, if that copy has changed while the loop waits for tasks.
// Otherwise it returns nil. It also returns nil for any worker but worker 0, and if the user does not have the loop's
// branch checked out. While nothing changes, a call costs at most one stat for each watched file.
func (f *follower) editedList(ctx context.Context, l *Loop, worker int) ([]loop.Task, error) {
	s, err := l.State()
	if err != nil || worker > 0 || !s.WaitsForTasks() || loop.IsImported(s.Contract.Goal.List) {
		return nil, err
	}
	now := time.Now()
	// If the loop is about to end, read the user's list now instead of at the next poll. The loop must know whether a
	// new task has arrived that it will leave undone.
	_, isSpent := s.Caps().Exhausted(now)
	isEnding := isSpent || s.Request != ""
	if now.Before(f.nextLook) && !isEnding {
		return nil, nil
	}
	trusted, err := l.trusted.TaskFiles(s)
	if err != nil {
		return nil, err
	}
	// The stamp shows whether the list's files have changed. It also covers .git/HEAD, because ralph reads the user's
	// copy of the list only while the user has the loop's branch checked out.
	stamp := stampOf(l.project.Files(), append(trusted.ListNames(), trusted.Goal.List, ".git/HEAD"))
	if stamp != f.seen {
		f.seen, f.since = stamp, now
	}
	if stamp != f.read && now.Sub(f.since) < editorGrace && !isEnding {
		return nil, nil
	}
	f.nextLook = now.Add(s.Contract.Limits.Poll)
	if stamp == f.read {
		f.warnOfUntaken(l, s, trusted)
		f.offered = nil
		return nil, nil
	}
	f.read = stamp
	theirs, err := protect.ReadTaskFiles(l.project.Files(), trusted.Goal)
	if err != nil {
		l.Warn("The loop goes on waiting, because the list cannot be read: " + err.Error())
		return nil, nil //nolint:nilerr // the user may be in the middle of an edit
	}
	f.offered = theirs.List.Tasks
	git, err := l.Repo(ctx)
	if err != nil || !s.Shadow && git.Head().Branch(ctx) != s.Branch {
		return nil, err
	}
	return f.offered, nil
}

// FinalEnd returns the status and the reason to record when ralph's runner stops. That is usually `end` itself. But a
// signal, a cancel or a limit may stop a loop that was only waiting for new tasks. No work was cut short then, so the
// status depends on the marks in the list instead.
func (l *Loop) FinalEnd(end loop.End) loop.End {
	s, err := l.State()
	cutShort := []loop.Status{loop.StatusInterrupted, loop.StatusStopped, loop.StatusLimit}
	if err != nil || !slices.Contains(cutShort, end.Status) || !s.WaitsForTasks() {
		return end
	}
	trusted, err := l.trusted.List(s)
	if err != nil {
		return end
	}
	// Read the user's copy of the list, which may have new tasks. If it cannot be read, the user may be in the middle
	// of adding a task, so `end` is returned unchanged.
	theirs, err := protect.ReadTaskFiles(l.project.Files(), s.Contract.Goal)
	if err != nil {
		return end
	}
	return s.EndOfWait(loop.Situation{List: trusted.Tasks, Edited: theirs.List.Tasks}, end)
}

// warnOfUntaken warns the user if they have added a task that the loop cannot start.
func (f *follower) warnOfUntaken(l *Loop, s loop.State, trusted protect.TaskFiles) {
	isUntaken := func(task loop.Task) bool {
		if task.Mark != loop.Open {
			return false
		}
		_, known := loop.Find(trusted.List.Tasks, task.ID)
		return !known
	}
	if slices.ContainsFunc(f.offered, isUntaken) {
		l.Warn(fmt.Sprintf("The new tasks in %s wait until one of them can start, and you are on %s with all the "+
			"loop's commits.", trusted.Goal.List, s.Branch))
	}
}

// stampOf returns a text with the size and the modification time of each named file or folder. Comparing two such texts
// shows whether any of them has changed.
func stampOf(project folder.Folder, names []string) string {
	var stamp strings.Builder
	for _, name := range names {
		if info, err := project.Stat(name); err == nil {
			fmt.Fprintln(&stamp, name, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp.String()
}

// beginFollowing prepares a loop to wait for new tasks. As at a pause, it records that later edits in the project are
// the user's. For a loop in worktrees, it also brings the landed work and the ticks into the user's folder.
func beginFollowing(ctx context.Context, p *parts, s loop.State) error {
	p.copies.Rest(time.Now())
	if !s.Contract.InWorktrees() {
		return nil
	}
	return catchUpUsersCopy(ctx, p)
}
