package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"ralph/loop"
	"ralph/loop/journal"
	"ralph/loop/proc"
	"ralph/loop/repo"
)

// Continues returns the latest loop's state, and whether starting d would continue that loop.
func (p *Project) Continues(d Draft) (loop.State, bool) {
	s, err := p.Status()
	was, is := s.Contract, d.Contract
	return s, err == nil && s.Unfinished && was.Goal == is.Goal && was.Driver == is.Driver && was.Sandboxed == is.Sandboxed
}

// Start starts the loop of d, or continues the unfinished loop that the same
// request started. Fresh always starts a new one, in place of a live loop that
// has no runner or of a damaged one. The caller drives the loop, and closes it.
func (p *Project) Start(ctx context.Context, d Draft, fresh bool) (l *Loop, err error) {
	release, err := p.takeDrive(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			release()
		} else {
			l.release = release
		}
	}()
	if _, err := p.makeWay(ctx, fresh); err != nil {
		return nil, err
	}
	if s, same := p.Continues(d); same && !fresh {
		if l, err = p.own(); err != nil {
			return nil, err
		}
		return l, l.restart(ctx, d.Settings.LimitsOver(s.Contract.Limits))
	}
	return p.create(ctx, d, fresh)
}

// own returns a Loop for the latest loop that no other caller shares, so that it can hold the drive lock.
func (p *Project) own() (*Loop, error) {
	l, err := p.Loop()
	if err != nil {
		return nil, err
	}
	return p.open(l.ID), nil
}

// makeWay makes sure that no loop is live, and returns the state of the previous one.
func (p *Project) makeWay(ctx context.Context, fresh bool) (loop.State, error) {
	l, err := p.own()
	if errors.Is(err, ErrNoLoop) {
		return loop.State{}, nil
	} else if err != nil {
		return loop.State{}, err
	}
	if err := l.recover(ctx); err != nil && fresh {
		_, err = proc.Sweep(l.ID)
		return loop.State{}, err
	} else if err != nil {
		return loop.State{}, err
	}
	s, err := l.State()
	switch {
	case err != nil || !s.Status.Live():
		return s, err
	case fresh:
		// Whoever asks for a new loop means the files as they are now, so nothing is undone.
		return l.end(loop.End{Status: loop.StatusStopped, Reason: "a new loop took its place"})
	}
	return s, &ActiveError{s}
}

func newID() string {
	// Ids sort by time, also within one second.
	at := now()
	return at.Local().Format("20060102-150405-") + fmt.Sprintf("%02s", strconv.FormatInt(int64(at.Nanosecond()/1e6), 36)) + strings.ToLower(rand.Text()[:2])
}

func (p *Project) create(ctx context.Context, d Draft, fresh bool) (*Loop, error) {
	l := p.open(newID())
	start := loop.Start{ID: l.ID, Project: p.Root, Contract: d.Contract}
	err := l.atMain(ctx, 0, func(main bench) (err error) {
		if d.Contract.Sandboxed && !d.Settings.Sandbox.Bind {
			return l.startClone(ctx, &start, main, d)
		}
		start.Shadow = main.repo.Shadow()
		if start.Branch, err = l.branch(ctx, main.repo, d.Contract.SCM); err != nil {
			return err
		}
		books, err := readBooks(main.root, d.Contract.Goal)
		if err != nil {
			return err
		}
		if start.Pins, err = l.pinAll(main, d.Contract, books); err != nil {
			return err
		}
		if backup := d.Settings.PRD.Backup; backup != "" && books.list.Files[books.goal.List] != nil {
			if err := writeData(main.root, backup, books.list.Files[books.goal.List]); err != nil {
				return err
			}
		}
		l.inherit(ctx, &start, main, books, fresh)
		return nil
	})
	if err == nil {
		err = l.keepFlags(d.Settings)
	}
	if err == nil {
		err = l.begin(loop.Event{At: now(), Started: &start})
	}
	if err != nil {
		_ = os.RemoveAll(l.dir)
		return nil, err
	}
	p.pruneLogs()
	return l, nil
}

// begin writes the loop's first event, and makes it the project's latest.
func (l *Loop) begin(first loop.Event) (err error) {
	if l.journal, err = journal.Create(l.dir, first); err != nil {
		return err
	}
	if err := writeWhole(l.project.currentPath(), []byte(l.ID+"\n")); err != nil {
		return fmt.Errorf("record the loop: %w", err)
	}
	s, err := l.State()
	if err == nil {
		l.project.observe(s, first)
	}
	return err
}

// branch switches to the branch that the loop is to commit to, and returns it.
func (l *Loop) branch(ctx context.Context, git *repo.Repo, scm loop.SCM) (string, error) {
	if git.Shadow() {
		return "", nil
	}
	current, wanted := git.Branch(ctx), scm.Branch
	if wanted == "" && scm.PullRequest {
		if main, _ := git.DefaultBranch(ctx); current == main || current == "" {
			wanted = "ralph/" + l.ID
		}
	}
	if wanted == "" || wanted == current {
		return current, nil
	}
	return wanted, git.Switch(ctx, wanted)
}

func (l *Loop) pinAll(main bench, contract loop.Contract, books bookkeeping) (loop.Pins, error) {
	pins, err := l.pin(loop.Pins{}, books, bookkeeping{})
	if err == nil && contract.Goal.Preset == loop.PresetPlan {
		pins.List, err = l.pinPlan(main.root)
	}
	if err == nil {
		pins.Protected, err = l.pinProtected(main.root, contract, books)
	}
	return pins, err
}
