package sandbox

import (
	"context"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/repo"
)

// keepTo replaces the sandbox's settings with those that a loop last ran with. It keeps the current Kubernetes settings
// if they name an image or a registry, because the user may have changed those to unblock the loop.
func (s *Sandbox) keepTo(last lease) {
	present := s.settings.Kubernetes
	s.settings = last.Settings
	if present.Image != "" || present.Registry != "" {
		s.settings.Kubernetes = present
	}
}

// loopName returns the prefix of the name of everything that is made for one loop.
func (s *Sandbox) loopName(id string) string { return s.name + "-" + id }

// Take starts a sandboxed loop. Unless `fresh` is set, it continues an unfinished loop instead if one was started with
// the same request. It builds no image, so it returns at once.
func (s *Sandbox) Take(ctx context.Context, p *control.Project, d draft.Draft, fresh bool) (*control.Loop, error) {
	if err := s.check(ctx, d.Contract.SCM.Branch); err != nil {
		return nil, err
	}
	scm := &d.Contract.SCM
	refusesPush, skipsTasks := withoutProjectsPush(scm, d.Settings), len(scm.Tasks) > 0
	scm.Tasks = nil
	previous, _ := p.Continues(d)
	if was, found := s.leases().get(previous.ID); found && was.Settings.Bind != s.settings.Bind {
		// An unfinished loop is not continued if it ran with a different value of --bind. A new loop starts instead,
		// unless the unfinished one is still live.
		fresh = fresh || !previous.Status.Live()
	}
	l, err := p.Start(ctx, d, fresh)
	if err != nil {
		return nil, err
	}
	if refusesPush {
		l.Warn("A project's own files cannot make the host push for a sandboxed loop; add --push or --pr.")
	}
	if skipsTasks {
		l.Warn("A sandboxed loop runs no scm tasks, since they would run on this machine.")
	}
	if err := s.leases().update(l.ID, func(kept *lease) { kept.Settings = s.settings }); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// withoutProjectsPush turns off each setting for pushes and pull requests that comes from the project's own settings
// files. It reports whether that prevents a push or a pull request.
func withoutProjectsPush(scm *loop.SCM, settings config.Settings) bool {
	wouldPush, wouldOpen := scm.Pushes(), scm.Proposes()
	scm.Push = scm.Push && !settings.FromProject(config.KeyPush)
	scm.PullRequest = scm.PullRequest && !settings.FromProject(config.KeyPullRequest)
	scm.EachTask = scm.EachTask && !settings.FromProject(config.KeyEachTask)
	return wouldPush && !scm.Push || wouldOpen && !scm.Proposes()
}

// check looks for reasons why a loop could not run, without making a container.
func (s *Sandbox) check(ctx context.Context, branch string) error {
	if !s.settings.Bind && !repo.IsRoot(s.options.Project) {
		return loop.Problemf("a sandboxed loop brings its work back as a branch, and this is no git repository").
			Fix("run `git init`, or add --bind")
	}
	if branch != "" {
		if name, err := s.git().ask(ctx, "check-ref-format", "--branch", branch); err != nil || name != branch {
			return loop.Problemf("%q is not a valid branch name", branch).Fix("choose another")
		}
	}
	if err := s.agents.checkProviders(); err != nil {
		return err
	}
	return s.driver.Check(ctx)
}
