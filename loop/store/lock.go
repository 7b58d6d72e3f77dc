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

// Take takes the lock as soon as it is free, and returns what frees it.
func (l Lock) Take(ctx context.Context) (release func(), err error) {
	lock := flock.New(string(l))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("lock the state folder: %w", err)
	}
	return func() { _ = lock.Close() }, nil
}

// Hold runs do while this process holds the lock.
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

// Heartbeat is how often a driver stamps its lock, from which recovery knows when it died.
const Heartbeat = 5 * time.Second

// Stamp records that the lock's holder is alive.
func (l Lock) Stamp() { _ = os.Chtimes(string(l), time.Time{}, time.Now()) }

// LastStamp is when the lock's holder was last seen alive, but no earlier than floor.
func (l Lock) LastStamp(floor time.Time) time.Time {
	if info, err := os.Stat(string(l)); err == nil && info.ModTime().After(floor) {
		return info.ModTime()
	}
	return floor
}

// StartLock is held while a loop is started, resumed or recovered, so that two never take the same place.
func (p *Project) StartLock() Lock { return Lock(filepath.Join(p.dir, "start.lock")) }

// BranchLock is held while any loop moves a branch of the user's.
func (p *Project) BranchLock() Lock { return Lock(filepath.Join(p.dir, "branch.lock")) }

const driveLockFile = "drive.lock"

// DriveLock is held by whoever moves the loop: a runner for as long as it lives, any other driver for one step.
func (l *Loop) DriveLock() Lock {
	own, shared := filepath.Join(l.dir, driveLockFile), filepath.Join(l.Project.dir, driveLockFile)
	// In a state folder of format 1, the project's one lock has the last heartbeat of its latest loop.
	if !folder.Exists(own) && folder.Exists(l.Journal.Path()) && folder.Exists(shared) {
		if current, _ := l.Project.currentID(); current == l.ID {
			return Lock(shared)
		}
	}
	return Lock(own)
}

// TakeDrive takes the right to move the loop as soon as it is free, and returns what gives it up.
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
	if err := os.Rename(string(lock), string(own)); err != nil {
		release()
		return own.Take(ctx)
	}
	return release, nil
}

// WithFilesLock runs change while no one else writes, stores or guards the loop's protected files and its list.
// It must not be called from within change.
func (l *Loop) WithFilesLock(change func() error) error {
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	return Lock(filepath.Join(l.dir, "files.lock")).Hold(change)
}
