package control

import (
	"context"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/watch"
)

const (
	// writerGrace is how long [Loop.Guard] waits after a file has changed, so that a program which has truncated the
	// file can finish writing it.
	writerGrace = 25 * time.Millisecond
	guardPoll   = 2 * time.Second
)

// Guard undoes illegal edits to the list and the protected files as they are made, until ctx ends. It does so only
// while an agent works in the project's own folder. A turn's judgement does not rely on Guard, because it checks those
// files again.
func (l *Loop) Guard(ctx context.Context) { guard(ctx, l.project, func() *Loop { return l }) }

// Guard is like [Loop.Guard], but guards whichever loop of the project is live and has no runner.
func (p *Project) Guard(ctx context.Context) {
	guard(ctx, p, func() *Loop {
		live := p.Live()
		i := slices.IndexFunc(live, func(s loop.State) bool { return s.Contract.Driver != loop.DriverRunner })
		if i < 0 {
			return nil
		}
		l, _ := p.Loop(live[i].ID)
		return l
	})
}

func guard(ctx context.Context, p *Project, find func() *Loop) {
	guardInPlace := func() (protect.Guard, bool) {
		l := find()
		if l == nil {
			return protect.Guard{}, false
		}
		s, err := l.State()
		return protect.Guard{Trusted: l.trusted, Tree: p.Files()}, err == nil && !s.Contract.InWorktrees()
	}
	watch.Watcher{
		Settle: writerGrace, Poll: guardPoll,
		Paths: func() []string {
			if g, ok := guardInPlace(); ok {
				return append(g.WatchedPaths(), p.CurrentPath())
			}
			return []string{p.CurrentPath()}
		},
		Changed: func() {
			g, ok := guardInPlace()
			if !ok {
				return
			}
			if err := g.WhileWorking(); err != nil {
				p.Options.Log.Debug().Err(err).Msg("guard the project's files")
			}
		},
	}.Run(ctx)
}
