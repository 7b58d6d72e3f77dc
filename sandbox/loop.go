package sandbox

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2/maybe"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/repo"
)

// lease is what the host remembers of a loop's sandbox between runs.
type lease struct {
	// Settings are those of the last run. The loop's kept flags would not do for `resume`:
	// a network that a variable or a file had narrowed must not widen.
	Settings config.Sandbox
	// Running is true from the start of a run until it has ended in order.
	Running bool `json:"Away"`
	// SetUp is what the loop's containers start from.
	SetUp setUp
}

// keepTo takes the settings of a loop's last run. Those of the cluster stay the user's present ones, if they are
// complete, since a loop that was blocked by one of them must be able to go on.
func (s *Sandbox) keepTo(last lease) {
	present := s.settings.Kubernetes
	s.settings = last.Settings
	if present.Image != "" || present.Registry != "" {
		s.settings.Kubernetes = present
	}
}

// loopName starts the name of everything that is made for one loop.
func (s *Sandbox) loopName(id string) string { return s.name + "-" + id }

// leaseFile names the file of a loop's lease. The start of that name is another if the project has moved.
func (s *Sandbox) leaseFile(id string) string {
	return append(s.stateFiles("*-"+id+".json"), s.loopName(id)+".json")[0]
}

func (s *Sandbox) lease(id string) (l lease, found bool) {
	err := s.load(s.leaseFile(id), &l)
	return l, err == nil && l.Settings.Network != ""
}

// updateLease is durable, unlike save: it decides what a resume must put right.
func (s *Sandbox) updateLease(id string, change func(*lease)) error {
	l, _ := s.lease(id)
	change(&l)
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return maybe.WriteFile(s.statePath(s.leaseFile(id)), data, 0o600)
}

func (s *Sandbox) endedInOrder(id string) bool {
	l, found := s.lease(id)
	return found && !l.Running
}

// A mark is an empty file of the host's, named after a container that must not be removed.
const (
	// markAway says that a program has started whose files have not been fetched.
	markAway = ".away"
	// markKept says that the container holds files which are too large to fetch.
	markKept = ".kept"
)

func markPatterns() []string { return []string{"*" + markAway, "*" + markKept} }

// stateFiles returns the names of the files of the sandbox's state that match any of the patterns.
func (s *Sandbox) stateFiles(patterns ...string) []string {
	entries, _ := os.ReadDir(s.statePath(""))
	var names []string
	for _, entry := range entries {
		for _, pattern := range patterns {
			if matches, _ := filepath.Match(pattern, entry.Name()); matches {
				names = append(names, entry.Name())
			}
		}
	}
	return names
}

// holdsWork reports whether a container may have files that the host lacks.
func (s *Sandbox) holdsWork(container string) bool {
	return len(s.stateFiles(container+markAway, container+markKept)) > 0
}

// Take starts a sandboxed loop, or continues the one that the same request started. It builds nothing, and so
// returns at once.
func (s *Sandbox) Take(ctx context.Context, p *control.Project, d draft.Draft, fresh bool) (*control.Loop, error) {
	if err := s.check(ctx, d.Contract.SCM.Branch); err != nil {
		return nil, err
	}
	scm := &d.Contract.SCM
	refusesPush, skipsTasks := withoutProjectsPush(scm, d.Settings), len(scm.Tasks) > 0
	scm.Tasks = nil
	previous, _ := p.Continues(d)
	if was, found := s.lease(previous.ID); found && was.Settings.Bind != s.settings.Bind {
		fresh = fresh || !previous.Status.Live() // the same request in the other kind of work tree is another loop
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
	if err := s.updateLease(l.ID, func(kept *lease) { kept.Settings = s.settings }); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// withoutProjectsPush takes out of scm what only the project has asked the host to publish, and reports whether it had.
func withoutProjectsPush(scm *loop.SCM, settings config.Settings) bool {
	wouldPush, wouldOpen := scm.Pushes(), scm.Proposes()
	scm.Push = scm.Push && !settings.FromProject(config.KeyPush)
	scm.PullRequest = scm.PullRequest && !settings.FromProject(config.KeyPullRequest)
	scm.EachTask = scm.EachTask && !settings.FromProject(config.KeyEachTask)
	return wouldPush && !scm.Push || wouldOpen && !scm.Proposes()
}

// check finds what it can of the reasons why a loop could not run, without making a container.
func (s *Sandbox) check(ctx context.Context, branch string) error {
	if !s.settings.Bind && !repo.IsRoot(s.options.Project) {
		return loop.Problemf("a sandboxed loop brings its work back as a branch, and this is no git repository").
			Fix("run `git init`, or add --bind")
	}
	if branch != "" {
		if name, err := s.ask(ctx, "check-ref-format", "--branch", branch); err != nil || name != branch {
			return loop.Problemf("%q is not a valid branch name", branch).Fix("choose another")
		}
	}
	if err := s.checkProviders(); err != nil {
		return err
	}
	return s.driver.Check(ctx)
}
