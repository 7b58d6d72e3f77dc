package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/repo"
	"ralph/loop/workspace"
	"ralph/sandbox/internal/link"
	"ralph/sandbox/internal/twin"
)

// machine is the [workspace.Machine] of one copy of the project. It is a container whose workspace mirrors that copy.
type machine struct {
	run   *Run
	box   box
	git   boxGit
	guest workspace.Guest
	// twin syncs the copy's files with the container, and is nil until the host has linked to the container. hasStarted
	// says that the container's start commands have run.
	twin       *twin.Twin
	hasStarted bool
	// hasRun says that a program has run since the last fetch.
	hasRun bool
	tenure
}

// link starts the machine's container and connects to it, unless it is connected already. The container starts from the
// snapshot named `later` or, if that is "", from the snapshot of the loop's set-up, `from`.
func (m *machine) link(ctx context.Context, from setUp, later string) error {
	if m.box.session != nil {
		return nil
	}
	m.run.room.set(m, busy)
	instance, err := m.run.sandbox.driver.Up(ctx, Spec{
		Name: m.box.name, Snapshot: cmp.Or(later, from.Snapshot), HasAgent: m.box.hasAgent,
		Sidecars: m.run.sidecars, SidecarSnapshot: from.Snapshot, AwaitRoom: m.awaitRoom,
	})
	if err != nil {
		m.run.room.set(m, absent)
		return err
	}
	m.run.room.set(m, busy)
	m.whyLost = instance.WhyLost
	s := m.run.sandbox.newSession(ctx)
	s.probed = from.Probed
	if err := s.join(ctx, instance, nil, from.Packages); err != nil {
		leaveErr := s.leave()
		return errors.Join(err, leaveErr)
	}
	m.box.session, m.hasStarted = s, false
	m.twin = &twin.Twin{
		Local: string(m.guest.Files), Remote: m.box.workspace(), State: path.Join(instance.StateDir, "files"),
		ForChecks: m.guest.ForChecks && !m.guest.HasAgent,
		Call: func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
			return m.box.chore(ctx, stdin, stdout, m.box.inside(filesCommand)...)
		},
	}
	return nil
}

// start starts the container, unless it is linked already. The container starts from the loop's set-up snapshot or, if
// it is for checks, from the snapshot with warm caches once that exists.
func (m *machine) start(ctx context.Context) error {
	from, err := m.run.setUps.get(ctx)
	if err != nil {
		return err
	}
	warm := ""
	if m.guest.ForChecks {
		warm = m.run.warm.wait()
	}
	return m.link(ctx, from, warm)
}

// enter prepares the container for a program. It starts the container, and brings its files and its git up to date.
func (m *machine) enter(ctx context.Context, commits ...string) error {
	m.wake(ctx)
	if err := m.start(ctx); err != nil {
		return err
	}
	if err := m.update(ctx, commits...); err != nil {
		return err
	}
	if err := m.box.ensureSidecars(ctx, m.files()); err != nil {
		return err
	}
	if !m.hasStarted {
		if err := m.runStartCommands(ctx); err != nil {
			return err
		}
	}
	if m.guest.ForChecks {
		return nil
	}
	return m.box.mark(markAway)
}

func (m *machine) runStartCommands(ctx context.Context) error {
	if err := m.box.session.trust.renew(ctx); err != nil {
		return err
	}
	if m.box.hasAgent {
		if err := m.box.session.lendAgentHomes(ctx); err != nil {
			return err
		}
	}
	m.hasStarted = true
	if err := m.box.session.startOwnCommand(ctx); err != nil {
		return err
	}
	return m.box.session.runHooks(ctx, startHooks)
}

// files returns the copy's folder as the source of the files that sidecars get. Files that are withheld from the
// container are withheld from its sidecars too.
func (m *machine) files() projectFiles {
	return projectFiles{dir: string(m.guest.Files), withhold: repo.Among(m.twin.Withheld)}
}

// update brings the container's files up to date with the workspace on the host, and sends the given commits to the
// container's repository.
func (m *machine) update(ctx context.Context, commits ...string) (err error) {
	if m.twin.Withheld, err = m.run.withheld(ctx); err != nil {
		return err
	}
	if err := m.twin.Send(ctx); err != nil {
		return fmt.Errorf("copy the project into the sandbox: %w", err)
	}
	if err := m.git.update(ctx, commits); err != nil {
		return fmt.Errorf("copy the repository into the sandbox: %w", err)
	}
	return nil
}

// Point records the checkpoint whose commit is to be HEAD in the container's repository. HEAD is moved before the next
// program runs.
func (m *machine) Point(_ context.Context, at loop.Checkpoint) error {
	// If a container for checks gets different files, the project's services in it are stopped. They start again before
	// the next gate, so that the gate tests the new code.
	if m.guest.ForChecks && m.git.at != nil && m.git.at.Tree != at.Tree {
		m.box.stopServices()
	}
	m.git.at = &at
	m.git.isPointed = false
	m.git.report = twin.Report{}
	return nil
}

// Strays returns the commits of the agent's own stashes and branches that have been copied from the container to the
// host.
func (m *machine) Strays(context.Context) []string { return m.git.strays }

// IndexChanges returns the files that the agent has added to git's index, and the ignored files that it has removed
// from the index. The container is not trusted, so only files that exist in the host's copy are returned.
func (m *machine) IndexChanges(ctx context.Context, tree string) (added, dropped []string) {
	isForeign := func(name string) bool {
		info, err := m.guest.Files.Lstat(name)
		return !twin.IsSafe(name) || err != nil || info.IsDir() || slices.Contains(m.twin.Withheld, name)
	}
	return m.git.indexChanges(ctx, tree, isForeign)
}

// Environ returns the environment of the loop's containers.
func (m *machine) Environ() []string { return m.run.environ() }

// RunAgent runs an agent in the container.
func (m *machine) RunAgent(ctx context.Context, request agent.Request) (result agent.Result) {
	err := m.enter(ctx)
	if err == nil {
		err = m.box.ensureServices(ctx, nil)
	}
	if err == nil {
		m.hasRun = true
		result, err = m.box.callAgent(ctx, request)
	}
	if err == nil && result.Ending.Kind == loop.Crashed {
		result.Ending.Detail = cmp.Or(m.box.mishap(ctx), result.Ending.Detail)
	}
	err = m.fault(ctx, err)
	m.isHeld = m.isHeld && m.guest.ForChecks
	return workspace.VoidedBy(err, result)
}

// Run runs a program in the container, once the project's services are up there.
func (m *machine) Run(ctx context.Context, command proc.Command) (proc.Exit, error) {
	err := m.enter(ctx)
	if err == nil {
		err = m.box.ensureServices(ctx, command.Stderr)
	}
	if err != nil {
		return proc.Exit{}, m.fault(ctx, err)
	}
	return m.runEntered(ctx, command)
}

// Prepare runs a program in the container without waiting for the project's services. The given commits are first sent
// to the container's repository.
func (m *machine) Prepare(ctx context.Context, command proc.Command, commits ...string) (proc.Exit, error) {
	if err := m.enter(ctx, commits...); err != nil {
		return proc.Exit{}, m.fault(ctx, err)
	}
	return m.runEntered(ctx, command)
}

func (m *machine) runEntered(ctx context.Context, command proc.Command) (proc.Exit, error) {
	m.hasRun = true
	exit, err := m.box.exec(ctx, command)
	m.run.noteTraffic()
	if errors.Is(err, link.ErrBroken) {
		err = m.fault(ctx, err)
	}
	if err == nil && exit.Code != 0 {
		if mishap := m.box.mishap(ctx); mishap != "" && command.Stderr != nil {
			_, _ = fmt.Fprintf(command.Stderr, "ralph: %s\n", mishap)
		}
	}
	return exit, err
}

// Installer returns a shell script that installs the dependencies of the project in the given folder. The script skips
// any package manager that the container lacks.
func (*machine) Installer(project folder.Folder) string {
	var steps []string
	for _, command := range workspace.Installers(project, true) {
		program, _, _ := strings.Cut(command, " ")
		// The container is used only for this project, so pip may install into the system's Python.
		const step = "if command -v %s >/dev/null; then PIP_BREAK_SYSTEM_PACKAGES=1 %s; fi"
		steps = append(steps, fmt.Sprintf(step, program, command))
	}
	return strings.Join(steps, " && ")
}

// Fetch copies the files that the container's programs have written back to the host. If a worker's container holds
// such files but has stopped, Fetch starts it first.
func (m *machine) Fetch(ctx context.Context) error {
	defer m.rest()
	isAway := !m.guest.ForChecks && folder.Exists(m.box.markPath(markAway))
	if !isAway && (!m.hasRun || m.box.session == nil) {
		return nil
	}
	if m.box.session == nil {
		if found, err := m.linkAgain(ctx); err != nil || !found {
			return m.fault(ctx, err)
		}
	}
	return m.fault(ctx, m.fetch(ctx))
}

// linkAgain starts a stopped container that holds unfetched work, and links to it. It reports whether the container
// still existed.
func (m *machine) linkAgain(ctx context.Context) (bool, error) {
	names, err := m.run.sandbox.driver.List(ctx)
	if err != nil {
		return false, err
	}
	if slices.Contains(names, m.box.name) && folder.Exists(string(m.guest.Files)) {
		return true, m.link(ctx, m.run.lease().SetUp, "")
	}
	m.run.sandbox.user.note(
		"The container %s is gone, and with it what was written since its last program began.", m.box.name)
	return false, os.Remove(m.box.markPath(markAway))
}

func (m *machine) fetch(ctx context.Context) (err error) {
	if m.twin.Withheld, err = m.run.withheld(ctx); err != nil {
		return err
	}
	var tooLarge []string
	if m.git.report, tooLarge, err = m.twin.Fetch(ctx, m.git.head(), m.git.branch); err != nil {
		return fmt.Errorf("bring the work back from the sandbox: %w", err)
	}
	m.hasRun = false
	if m.guest.ForChecks {
		return nil
	}
	m.git.fetchStrays(ctx)
	if len(tooLarge) > 0 && m.run.isDisposable {
		m.run.sandbox.user.note(
			"These files are too large to bring back, and last only as long as the container %s: %s",
			m.box.name, loop.Abbreviate(tooLarge))
	} else if len(tooLarge) > 0 {
		m.run.sandbox.user.note("These files are too large to bring back: %s. Get them with `docker cp %s:%s/NAME .`",
			loop.Abbreviate(tooLarge), m.box.name, m.box.workspace())
		if err := m.box.mark(markKept); err != nil {
			return err
		}
	}
	return os.RemoveAll(m.box.markPath(markAway))
}

// Close ends the session and removes the container, so that the next program gets a new one. A container that may hold
// files which the host lacks is not removed.
func (m *machine) Close(ctx context.Context) error {
	m.run.warm.wait()
	defer m.run.room.set(m, absent)
	wasLinked := m.box.session != nil
	m.git.forget()
	err := m.box.leave()
	mayExist := wasLinked || m.guest.Name == setUpName
	if err != nil || !mayExist || m.run.sandbox.state.holdsWork(m.box.name) {
		return err
	}
	return m.run.sandbox.driver.Down(ctx, m.box.name)
}
