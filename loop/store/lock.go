package store

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"ralph/loop/folder"
)

// Locks are taken in this order: the project's start lock, a loop's drive lock, the loop's merge queue, the
// project's branch lock, the loop's files lock, and last the journal's own.

const lockRetry = 5 * time.Millisecond

// Lock is a lock file. The kernel frees it when its holder dies.
type Lock string

// Take waits until the lock is free, takes it, and returns a function that releases it.
func (l Lock) Take(ctx context.Context) (release func(), err error) {
	lock := flock.New(string(l))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("lock the state folder: %w", err)
	}
	return func() { _ = lock.Close() }, nil
}

// Hold takes the lock, calls the function `do`, and releases the lock again.
func (l Lock) Hold(do func() error) error {
	lock := flock.New(string(l))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the state folder: %w", err)
	}
	defer func() { _ = lock.Close() }()
	return do()
}

// IsHeld reports whether some process holds the lock.
func (l Lock) IsHeld() bool {
	lock := flock.New(string(l))
	free, err := lock.TryRLock()
	_ = lock.Close()
	return err == nil && !free
}

// Heartbeat is how often a driver updates the time of its lock file. Recovery uses that time to tell when a driver
// died.
const Heartbeat = 5 * time.Second

// Stamp sets the lock file's modification time to now, to show that the lock's holder is alive.
func (l Lock) Stamp() { _ = os.Chtimes(string(l), time.Time{}, time.Now()) }

// DeadBy returns the latest time at which the lock's dead holder can still have been alive. That is three heartbeats
// after its last sign of life, which is the lock file's modification time or `lastSeen`, whichever is later.
func (l Lock) DeadBy(lastSeen time.Time) time.Time {
	if info, err := os.Stat(string(l)); err == nil && info.ModTime().After(lastSeen) {
		lastSeen = info.ModTime()
	}
	return lastSeen.Add(3 * Heartbeat)
}

// StartLock is held while a loop is started, resumed or recovered. It keeps two loops from starting work in the same
// folder, or on the same task list.
func (p *Project) StartLock() Lock { return Lock(filepath.Join(p.dir, "start.lock")) }

// BranchLock is held while any loop moves a branch of the user's.
func (p *Project) BranchLock() Lock { return Lock(filepath.Join(p.dir, "branch.lock")) }

const driveLockFile = "drive.lock"

// DriveLock returns the lock that is held by whoever moves the loop. ralph's runner holds it for as long as it lives,
// and any other driver holds it for one step.
func (l *Loop) DriveLock() Lock {
	own := filepath.Join(l.dir, driveLockFile)
	shared := filepath.Join(l.Project.dir, driveLockFile)
	// Older releases had one drive lock for the whole project. That lock is used for the project's latest loop until
	// the loop has its own, because the old file's modification time shows when the loop's driver was last alive.
	if !folder.Exists(own) && folder.Exists(l.Journal.Path()) && folder.Exists(shared) {
		if current, _ := l.Project.currentID(); current == l.ID {
			return Lock(shared)
		}
	}
	return Lock(own)
}

// TakeDrive waits for the loop's drive lock, takes it, and returns a function that releases it.
func (l *Loop) TakeDrive(ctx context.Context) (release func(), err error) {
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return nil, fmt.Errorf("lock the state folder: %w", err)
	}
	own := Lock(filepath.Join(l.dir, driveLockFile))
	lock := l.DriveLock()
	release, err = lock.Take(ctx)
	if err != nil || lock == own {
		return release, err
	}
	// The loop was started by an older release, which had one drive lock for the whole project. That lock file is
	// renamed, so that it becomes the loop's own drive lock.
	if err := os.Rename(string(lock), string(own)); err != nil {
		release()
		return own.Take(ctx)
	}
	return release, nil
}

// WithFilesLock calls the function `change` while nobody else writes, stores or checks the loop's protected files and
// task files. The lock is not re-entrant, so `change` must not call WithFilesLock.
func (l *Loop) WithFilesLock(change func() error) error {
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	return Lock(filepath.Join(l.dir, "files.lock")).Hold(change)
}
