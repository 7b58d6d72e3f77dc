package control

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"ralph/loop"
)

const (
	lockRetry = 5 * time.Millisecond
	// probeGrace outlasts the moment for which a reader of the status holds the drive lock.
	probeGrace = 300 * time.Millisecond
)

// ActiveError says that a loop cannot start because another is live in the same work tree.
type ActiveError struct{ State loop.State }

func (e *ActiveError) Error() string {
	switch s := e.State; {
	case !s.Status.Live():
		return "another ralph is starting a loop in this project; see it with `ralph status`"
	case s.Contract.Driver == loop.DriverRunner:
		return fmt.Sprintf("loop %s is already %s in this project; follow it with `ralph watch`, or end it with `ralph cancel`", s.ID, s.Status)
	default:
		return fmt.Sprintf("loop %s is already %s in this project; go on with `ralph prompt`, or end it with `ralph cancel`", s.ID, s.Status)
	}
}

// driveLock is held by whoever moves the project's loop: a runner for as long as
// it lives, any other driver for one step. The kernel frees it when that process dies.
func (p *Project) driveLock() *flock.Flock { return flock.New(filepath.Join(p.dir, "drive.lock")) }

// heartbeat is how often a driver stamps the drive lock, from which recovery knows when it died.
const heartbeat = 5 * time.Second

func (p *Project) beat() { _ = os.Chtimes(p.driveLock().Path(), time.Time{}, time.Now()) }

func (p *Project) lastHeartbeat(s loop.State) time.Time {
	if info, err := os.Stat(p.driveLock().Path()); err == nil && info.ModTime().After(s.UpdatedAt) {
		return info.ModTime()
	}
	return s.UpdatedAt
}

// driven reports whether a process holds the drive lock.
func (p *Project) driven() bool {
	lock := p.driveLock()
	free, err := lock.TryRLock()
	_ = lock.Close()
	return err == nil && !free
}

// awaitDrive takes the drive lock as soon as it is free, and returns what frees it.
func (p *Project) awaitDrive(ctx context.Context) (release func(), err error) {
	if err := p.MakeDir(); err != nil {
		return nil, err
	}
	lock := p.driveLock()
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("lock the state folder: %w", err)
	}
	return func() { _ = lock.Close() }, nil
}

// takeDrive is awaitDrive that gives an [*ActiveError] rather than wait for another driver.
func (p *Project) takeDrive(ctx context.Context) (release func(), err error) {
	grace, cancel := context.WithTimeout(ctx, probeGrace)
	defer cancel()
	release, err = p.awaitDrive(grace)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		state, _ := p.Status()
		return nil, &ActiveError{state}
	}
	return release, err
}

// withFiles runs change while no one else writes, pins or guards the loop's
// protected files and its list.
func (l *Loop) withFiles(change func() error) error {
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	return locked(filepath.Join(l.dir, "files.lock"), change)
}

// locked runs do while this process holds a lock file.
func locked(file string, do func() error) error {
	lock := flock.New(file)
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the state folder: %w", err)
	}
	defer func() { _ = lock.Close() }()
	return do()
}
