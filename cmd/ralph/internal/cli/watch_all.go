package cli

import (
	"context"
	"slices"
	"time"

	"ralph/cmd/ralph/internal/ui/watch"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/store"
)

// everyLoop lists the live loops of all projects. A loop that ends while it is being watched stays on the list.
type everyLoop struct {
	app  *app
	seen []loop.State
}

func (all *everyLoop) list() []loop.State {
	states, _ := control.All(store.Options{Getenv: all.app.Getenv}) // The loops that can be read are still shown.
	for _, s := range states {
		if s.Status.Live() && !slices.ContainsFunc(all.seen, func(seen loop.State) bool { return seen.ID == s.ID }) {
			all.seen = append(all.seen, s)
		}
	}
	for i, seen := range all.seen {
		if now := slices.IndexFunc(states, func(s loop.State) bool { return s.ID == seen.ID }); now >= 0 {
			all.seen[i] = states[now]
		} else if seen.Status.Live() {
			all.seen[i] = all.reread(seen)
		}
	}
	return slices.Clone(all.seen)
}

// reread opens a loop's project and returns the loop's current state. It is needed for a watched loop that has ended,
// because [control.All] may no longer list that loop. If the state cannot be read, reread returns the old state marked
// as failed.
func (all *everyLoop) reread(seen loop.State) loop.State {
	p, err := all.app.Open(seen.Project)
	if err == nil {
		defer p.Close()
		if s, err := p.Status(seen.ID); err == nil {
			return s
		}
	}
	seen.End = loop.End{Status: loop.StatusFailed, Reason: "its journal is gone"}
	return seen
}

// watchAll shows a list of the live loops of all projects, and opens the full-screen view of the loop that the person
// picks. Without a terminal, or with --json, it prints the loops' statuses instead.
func watchAll(ctx context.Context, a *app) error {
	all := &everyLoop{app: a}
	if a.JSON || !a.IsInteractive(a.Out()) {
		return watchAllPlainly(ctx, a, all)
	}
	for last := ""; ; {
		s, isChosen, err := watch.Choose(ctx, all.list, last, terminalFor(a))
		if err != nil || !isChosen {
			return err
		}
		last = s.ID
		if err := watchChosen(ctx, a, s); err != nil {
			return err
		}
	}
}

func watchChosen(ctx context.Context, a *app, s loop.State) error {
	p, err := a.Open(s.Project)
	if err != nil {
		return err
	}
	defer p.Close()
	l, err := p.Loop(s.ID)
	if err != nil {
		return err
	}
	return watchOnScreen(ctx, a, watched{p, l})
}

// watchAllPlainly prints each loop's status whenever it changes, until none is live.
func watchAllPlainly(ctx context.Context, a *app, all *everyLoop) error {
	printed := map[string]loop.State{}
	for {
		states := all.list()
		for _, s := range states {
			last := printed[s.ID]
			hasChanged := s.End != last.End || s.Iteration != last.Iteration || s.Counts() != last.Counts()
			printed[s.ID] = s
			switch {
			case !hasChanged:
			case a.JSON:
				_ = a.PrintJSON(s.Summary(time.Now()))
			default:
				a.Out().Projects([]loop.State{s}, time.Now())
			}
		}
		if !slices.ContainsFunc(states, func(s loop.State) bool { return s.Status.Live() }) {
			a.Progress().Text("No loop is live.")
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
	}
}
