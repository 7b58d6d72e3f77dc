package control

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/watch"
)

const (
	// writerGrace lets a program that truncates a file finish writing it.
	writerGrace = 25 * time.Millisecond
	guardPoll   = 2 * time.Second
)

// Guard undoes illegal edits to the plan and the protected files as they are
// made, until ctx ends. The judgement does not rely on it.
func (l *Loop) Guard(ctx context.Context) {
	l.project.guardWith(ctx, func() *Loop { return l })
}

// Guard is [Loop.Guard] for whichever loop of the project is live and has no runner to guard it.
func (p *Project) Guard(ctx context.Context) {
	p.guardWith(ctx, func() *Loop {
		if l, s, err := p.live(); err == nil && s.Contract.Driver != loop.DriverRunner {
			return l
		}
		return nil
	})
}

func (p *Project) guardWith(ctx context.Context, guarded func() *Loop) {
	watch.Watcher{
		Settle: writerGrace, Poll: guardPoll,
		Paths: func() []string {
			if l := guarded(); l != nil {
				return l.guardedPaths()
			}
			return []string{p.currentPath()}
		},
		Changed: func() {
			if l := guarded(); l != nil {
				if err := l.atMain(ctx, 0, func(b bench) error { return l.guard(b, false) }); err != nil {
					p.options.Log.Debug().Err(err).Msg("guard the project's files")
				}
			}
		},
	}.Run(ctx)
}

func (l *Loop) guardedPaths() []string {
	s, _ := l.State()
	protected, _ := l.protectedFiles(s)
	names := slices.Collect(maps.Keys(protected))
	for _, g := range parseGlobs(s.Contract.Protect) {
		names = append(names, g.pattern)
	}
	if books, err := l.books(s); err == nil {
		names = append(slices.Concat(names, books.names()), books.goal.Progress)
	}
	paths := []string{l.project.currentPath()}
	for _, name := range names {
		if name != "" {
			paths = append(paths, filepath.Join(l.project.Root, name))
		}
	}
	return paths
}
