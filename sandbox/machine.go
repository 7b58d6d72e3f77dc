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

// machine is the [workspace.Machine] of one copy of the project: a container whose workspace is a twin of that copy.
type machine struct {
	box
	guest workspace.Guest
	// twin is nil while the container is not linked. hasStarted says that its start commands have run since.
	twin       *twin.Twin
	hasStarted bool
	// hasRun says that a program has run since the last fetch.
	hasRun bool
	// at is what git there is to show, and isPointed says that it has been made to.
	at        *loop.Checkpoint
	isPointed bool
	// report is what the container said at the last fetch, and strays are those of its commits that were fetched.
	report twin.Report
	strays []string
	tenure
}

// link starts the container from a set-up, or from a later snapshot if one is named, unless it is linked already.
func (m *machine) link(ctx context.Context, from setUp, later string) error {
	if m.session != nil {
		return nil
	}
	m.run.room.set(m, busy)
	instance, err := m.run.sandbox.driver.Up(ctx, Spec{
		Name: m.name, Snapshot: cmp.Or(later, from.Snapshot), HasAgent: m.hasAgent,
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
		return errors.Join(err, s.leave())
	}
	m.session, m.hasStarted = s, false
	m.twin = &twin.Twin{
		Local: string(m.guest.Files), Remote: m.workspace(), State: path.Join(instance.StateDir, "files"),
		ForChecks: m.guest.ForChecks && !m.guest.HasAgent,
		Call: func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
			return m.chore(ctx, stdin, stdout, m.inside(filesCommand)...)
		},
	}
	return nil
}

// startBare starts the container from the project's image, and gives it the copy's files. It runs nothing of the project's.
func (m *machine) startBare(ctx context.Context, packages []string) error {
	if err := m.link(ctx, setUp{Packages: packages}, ""); err != nil {
		return err
	}
	s := m.session
	if err := s.configureHome(ctx); err != nil {
		return err
	}
	if err := s.probe(ctx); err != nil {
		return err
	}
	ids, err := s.script(ctx, nil, `command -v git >/dev/null; echo "$(id -u):$(id -g)"`)
	if err != nil {
		return loop.Problemf("a sandboxed loop needs git, and the image has none").Fix("add it to the devcontainer")
	}
	if s.instance.HasRoot {
		err = s.asRoot(ctx, nil, `mkdir -p "$1"; chown "$2" "$1"`, m.workspace(), strings.TrimSpace(string(ids)))
	}
	if err != nil {
		return fmt.Errorf("make the workspace in the container: %w", err)
	}
	return m.update(ctx)
}

// start starts the container from the loop's set-up, unless it is linked already.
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

// enter makes the container ready for a program: started, with the copy's files, and with git as it should be.
func (m *machine) enter(ctx context.Context, commits ...string) error {
	m.wake(ctx)
	if err := m.start(ctx); err != nil {
		return err
	}
	if err := m.update(ctx, commits...); err != nil {
		return err
	}
	if err := m.ensureSidecars(ctx, m.files()); err != nil {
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
	return m.mark(markAway)
}

func (m *machine) runStartCommands(ctx context.Context) error {
	if err := m.session.trust(ctx); err != nil {
		return err
	}
	if m.hasAgent {
		if err := m.session.lendAgentHomes(ctx); err != nil {
			return err
		}
	}
	m.hasStarted = true
	if err := m.session.startOwnCommand(ctx); err != nil {
		return err
	}
	return m.session.runHooks(ctx, startHooks)
}

// files are those of the copy, as the container has them.
func (m *machine) files() projectFiles {
	return projectFiles{dir: string(m.guest.Files), withhold: repo.Among(m.twin.Withheld)}
}

// update gives the container the copy's files, and its git the commits.
func (m *machine) update(ctx context.Context, commits ...string) (err error) {
	if m.twin.Withheld, err = m.run.withheld(ctx); err != nil {
		return err
	}
	if err := m.twin.Send(ctx); err != nil {
		return fmt.Errorf("copy the project into the sandbox: %w", err)
	}
	if err := m.updateGit(ctx, commits); err != nil {
		return fmt.Errorf("copy the repository into the sandbox: %w", err)
	}
	return nil
}

func (m *machine) markPath(kind string) string { return m.run.sandbox.statePath(m.name + kind) }

// mark leaves a disposable container unmarked, since it cannot be kept.
func (m *machine) mark(kind string) error {
	if m.run.isDisposable {
		return nil
	}
	return os.WriteFile(m.markPath(kind), nil, 0o600)
}

// RunAgent runs an agent in the container.
func (m *machine) RunAgent(ctx context.Context, request agent.Request) (result agent.Result) {
	err := m.enter(ctx)
	if err == nil {
		err = m.ensureServices(ctx, nil)
	}
	if err == nil {
		m.hasRun = true
		result, err = m.callAgent(ctx, request)
	}
	if err == nil && result.Ending.Kind == loop.Crashed {
		result.Ending.Detail = cmp.Or(m.mishap(ctx), result.Ending.Detail)
	}
	err = m.fault(ctx, err)
	m.isHeld = m.isHeld && m.guest.ForChecks
	return workspace.VoidedBy(err, result)
}

// Run runs a program in the container, once the project's services are up there.
func (m *machine) Run(ctx context.Context, command proc.Command) (proc.Exit, error) {
	err := m.enter(ctx)
	if err == nil {
		err = m.ensureServices(ctx, command.Stderr)
	}
	if err != nil {
		return proc.Exit{}, m.fault(ctx, err)
	}
	return m.runEntered(ctx, command)
}

// Prepare runs a program in the container.
func (m *machine) Prepare(ctx context.Context, command proc.Command, commits ...string) (proc.Exit, error) {
	if err := m.enter(ctx, commits...); err != nil {
		return proc.Exit{}, m.fault(ctx, err)
	}
	return m.runEntered(ctx, command)
}

func (m *machine) runEntered(ctx context.Context, command proc.Command) (proc.Exit, error) {
	m.hasRun = true
	exit, err := m.exec(ctx, command)
	m.run.noteTraffic()
	if errors.Is(err, link.ErrBroken) {
		err = m.fault(ctx, err)
	}
	if err == nil && exit.Code != 0 {
		if mishap := m.mishap(ctx); mishap != "" && command.Stderr != nil {
			_, _ = fmt.Fprintf(command.Stderr, "ralph: %s\n", mishap)
		}
	}
	return exit, err
}

// mishap says what the container has done to a program that has just failed, if anything, and tells the user.
func (m *machine) mishap(ctx context.Context) string {
	ask := m.session.instance.Mishap
	if ask == nil || ctx.Err() != nil {
		return ""
	}
	mishap := ask(ctx, m.session.link)
	if mishap != "" {
		m.run.sandbox.note("A program failed, and %s.", mishap)
	}
	return mishap
}

// Installer runs each installer whose program the container has.
func (*machine) Installer(project folder.Folder) string {
	var steps []string
	for _, command := range workspace.Installers(project, true) {
		program, _, _ := strings.Cut(command, " ")
		// The container is the project's own, so pip may install into its Python.
		steps = append(steps, fmt.Sprintf("if command -v %s >/dev/null; then PIP_BREAK_SYSTEM_PACKAGES=1 %s; fi", program, command))
	}
	return strings.Join(steps, " && ")
}

// Fetch brings back what the container's programs have written. A worker's container that has stopped is started for that.
func (m *machine) Fetch(ctx context.Context) error {
	defer m.rest()
	isAway := !m.guest.ForChecks && folder.Exists(m.markPath(markAway))
	if !isAway && (!m.hasRun || m.session == nil) {
		return nil
	}
	if m.session == nil {
		if found, err := m.linkAgain(ctx); err != nil || !found {
			return m.fault(ctx, err)
		}
	}
	return m.fault(ctx, m.fetch(ctx))
}

// linkAgain starts a container that holds work, and reports whether it was still there.
func (m *machine) linkAgain(ctx context.Context) (bool, error) {
	names, err := m.run.sandbox.driver.List(ctx)
	if err != nil {
		return false, err
	}
	if slices.Contains(names, m.name) && folder.Exists(string(m.guest.Files)) {
		return true, m.link(ctx, m.run.lease().SetUp, "")
	}
	m.run.sandbox.note("The container %s is gone, and with it what was written since its last program began.", m.name)
	return false, os.Remove(m.markPath(markAway))
}

func (m *machine) fetch(ctx context.Context) (err error) {
	if m.twin.Withheld, err = m.run.withheld(ctx); err != nil {
		return err
	}
	head := ""
	if m.at != nil {
		head = m.at.Head
	}
	var tooLarge []string
	if m.report, tooLarge, err = m.twin.Fetch(ctx, head, m.guest.Branch); err != nil {
		return fmt.Errorf("bring the work back from the sandbox: %w", err)
	}
	m.hasRun = false
	if m.guest.ForChecks {
		return nil
	}
	m.fetchStrays(ctx)
	if len(tooLarge) > 0 && m.run.isDisposable {
		m.run.sandbox.note("These files are too large to bring back, and last only as long as the container %s: %s",
			m.name, loop.Abbreviate(tooLarge))
	} else if len(tooLarge) > 0 {
		m.run.sandbox.note("These files are too large to bring back: %s. Get them with `docker cp %s:%s/NAME .`",
			loop.Abbreviate(tooLarge), m.name, m.workspace())
		if err := m.mark(markKept); err != nil {
			return err
		}
	}
	return os.RemoveAll(m.markPath(markAway))
}

// Close removes the container, unless it holds work. The next program gets a new one.
func (m *machine) Close(ctx context.Context) error {
	m.run.warm.wait()
	defer m.run.room.set(m, absent)
	wasLinked := m.session != nil
	m.isPointed, m.report, m.strays = false, twin.Report{}, nil
	if err := m.leave(); err != nil || !wasLinked && m.guest.Name != setUpName || m.run.sandbox.holdsWork(m.name) {
		return err
	}
	return m.run.sandbox.driver.Down(ctx, m.name)
}
