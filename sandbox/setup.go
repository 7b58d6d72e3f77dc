package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/workspace"
	"ralph/loop/workspace/worktree"
)

// setUp describes the container snapshot that a loop's containers start from. The snapshot has the dependencies that
// the project had when the loop started, and no agent has run in it.
type setUp struct {
	Snapshot string
	// ImageKey is the key of the image that the snapshot was made from.
	ImageKey string
	// Packages lists the package hosts that the set-up has used. Containers that start from the snapshot may download
	// from these hosts.
	Packages []string
	// Probed holds the variables that the user's shell sets in the container. Env is the container's whole environment,
	// including those variables.
	Probed map[string]string
	Env    []string
	// HooksLack names a program that git's hooks need and that the container lacks.
	HooksLack string
}

// setUpName is the name of the temporary workspace in which ralph installs the dependencies for a loop's set-up
// snapshot.
const setUpName = "setup"

// setUps provides the set-up snapshot for one [Run] of a loop. It makes the snapshot, or reuses one that was made
// earlier.
type setUps struct {
	run      *Run
	imageKey string

	mu      sync.Mutex
	current *setUp
	failure error
}

// forOrigin makes or reuses the set-up snapshot for a loop that no agent has worked on yet. The parameter `origin` is
// the checkpoint that the loop starts from. Loops with the same manifests and set-up scripts share one snapshot.
func (all *setUps) forOrigin(ctx context.Context, origin loop.Checkpoint) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.failure = all.chooseForOrigin(ctx, origin)
	return all.failure
}

func (all *setUps) chooseForOrigin(ctx context.Context, origin loop.Checkpoint) error {
	s := all.run.sandbox
	key, err := all.key(ctx, origin)
	if err != nil {
		return err
	}
	// If two loops start at the same time, the lock makes one wait, so that it can reuse the other's set-up snapshot.
	lock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	var made setUp
	if err := s.state.load(setUpRecord(key), &made); err != nil {
		return err
	}
	if all.isUsable(ctx, made) {
		return all.use(made)
	}
	made = setUp{Snapshot: key}
	if err := all.make(ctx, origin, &made, true); err != nil {
		return err
	}
	// The snapshot is recorded for other loops to reuse only if the dependencies were installed. If their install
	// failed, made.Snapshot has been changed to the loop's id.
	if made.Snapshot == key {
		if err := s.state.save(setUpRecord(key), made); err != nil {
			return err
		}
	}
	return all.use(made)
}

func setUpRecord(snapshot string) string { return "setup-" + snapshot + ".json" }

// get returns the loop's set-up snapshot, and makes it if it does not exist. No other loop reuses a snapshot that get
// has made.
//
// If the loop had a snapshot before, an agent may have changed the set-up scripts since. So the scripts may then
// download only from the hosts that they used the first time, instead of from all public hosts.
func (all *setUps) get(ctx context.Context) (setUp, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.current == nil && (all.failure == nil || workspace.IsLost(all.failure)) {
		all.failure = all.restore(ctx)
	}
	if all.failure != nil {
		return setUp{}, all.failure
	}
	return *all.current, nil
}

func (all *setUps) restore(ctx context.Context) error {
	r := all.run
	last := r.lease()
	if all.isUsable(ctx, last.SetUp) {
		return all.use(last.SetUp)
	}
	s, err := r.loop.State()
	if err != nil {
		return err
	}
	made := setUp{Snapshot: s.ID, Packages: last.SetUp.Packages}
	if err := all.make(ctx, s.Origin, &made, last.SetUp.Snapshot == ""); err != nil {
		return err
	}
	return all.use(made)
}

func (all *setUps) isUsable(ctx context.Context, made setUp) bool {
	// The error is ignored. If the driver is failing, the attempt to make a new snapshot reports that.
	snapshots, _ := all.run.sandbox.driver.Snapshots(ctx)
	isCurrent := made.ImageKey == all.imageKey && !all.run.sandbox.options.Rebuild
	return isCurrent && slices.Contains(snapshots, made.Snapshot)
}

func (all *setUps) use(made setUp) error {
	all.current = &made
	if s, _ := all.run.loop.State(); made.HooksLack != "" && s.Contract.SCM.Commit {
		all.run.sandbox.user.note("This loop's commits are made without git's hooks, because the sandbox lacks %s. "+
			"Add that to the devcontainer to have them run.", made.HooksLack)
	}
	return all.run.updateLease(func(l *lease) { l.SetUp = made })
}

// key returns a key that changes with everything that decides what a set-up installs.
func (all *setUps) key(ctx context.Context, origin loop.Checkpoint) (string, error) {
	r := all.run
	s, err := r.loop.State()
	if err != nil {
		return "", err
	}
	files, err := r.git.Trees().Files(ctx, origin.Tree)
	if err != nil {
		return "", err
	}
	protected, err := r.loop.Journal.Pinned(s.Pins.Protected)
	if err != nil {
		return "", err
	}
	hooks, err := r.git.Setups().Load(ctx, r.loop.SetupDir())
	if err != nil {
		return "", err
	}
	// A change to a script that the set-up runs must lead to a new snapshot. To find such scripts, ralph looks for
	// their names in the set-up command and in the devcontainer's JSON files.
	naming := s.Contract.Parallel.Setup
	for name, file := range protected {
		if path.Ext(name) == ".json" && strings.Contains(name, "devcontainer") {
			naming += " " + string(file.Data)
		}
	}
	counts := func(name string) bool {
		isHook := hooks.HooksPath != "" && folder.Within(name, hooks.HooksPath)
		return workspace.IsManifest(name) || configuresInstalls(name) || isHook ||
			strings.Contains(naming, name) || isCopied(name, r.sidecars)
	}
	versions := map[string]string{}
	for _, file := range files {
		if counts(file.Path) {
			versions[file.Path] = file.ID
		}
	}
	for name, file := range protected {
		if counts(name) {
			versions[name] = digest(file.Data)
		}
	}
	settings := r.sandbox.settings
	return digest(all.imageKey, versions, s.Contract.Parallel.Setup, s.Contract.Goal.Dir, hookTexts(hooks),
		settings.Network, settings.AllowHosts, settings.Bind, r.sandbox.host().namedVariables()), nil
}

// isCopied reports whether the named file of the project is copied into a sidecar, as a database's init scripts are. A
// sidecar's copy of the whole project does not count.
func isCopied(name string, sidecars []devcontainer.Service) bool {
	holds := func(c devcontainer.Copy) bool { return c.Source != "." && folder.Within(name, c.Source) }
	return slices.ContainsFunc(sidecars, func(s devcontainer.Service) bool {
		return slices.ContainsFunc(s.Copies, holds)
	})
}

// configuresInstalls reports whether a file tells a package manager, or a manager of git hooks, what to fetch.
func configuresInstalls(name string) bool {
	return folder.Within(name, ".devcontainer") || slices.Contains([]string{
		".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml", "pip.conf", "uv.toml", "poetry.toml",
		".pre-commit-config.yaml",
	}, path.Base(name)) || strings.HasSuffix(name, ".cargo/config.toml") || strings.HasPrefix(name, ".mvn/")
}

// make sets up a new container for the checkpoint `origin`, saves a snapshot of it, and fills in *made. If `learns` is
// set, the set-up may reach any public host, and the hosts that it uses are recorded in made.Packages.
func (all *setUps) make(ctx context.Context, origin loop.Checkpoint, made *setUp, learns bool) (err error) {
	r := all.run
	s, err := r.loop.State()
	if err != nil {
		return err
	}
	trusted := protect.NewTrusted(r.loop.Loop)
	spec := worktree.Spec{Loop: r.loop.Loop, Trusted: trusted, Sandbox: r, Name: setUpName, ForChecks: true}
	files, err := worktree.Open(ctx, spec)
	if err != nil {
		return err
	}
	// An error from Close is ignored, because [Run.Close] later removes any container that is left.
	defer func() { _ = files.Close(context.WithoutCancel(ctx)) }()
	if err := files.Reset(ctx, origin); err != nil {
		return err
	}
	if err := trusted.CopyTo(s, files.Folder); err != nil {
		return err
	}
	r.loop.Note(loop.Note{Text: "Setting the project up in the sandbox. " +
		"Later loops reuse that while its lock files, hooks and settings stay the same."})
	m := r.machines[setUpName]
	defer func() { err = m.unlessLost(ctx, err) }()
	if err := startBare(ctx, m, made.Packages); err != nil {
		return err
	}
	if err := m.box.session.sidecars.ensure(ctx, m.files()); err != nil {
		return cmp.Or(context.Cause(ctx), loop.Block(err))
	}
	if err := m.box.session.startOwnCommand(ctx); err != nil {
		return err
	}
	work := func() error { return install(ctx, m, s, origin, made) }
	if learns {
		made.Packages, err = m.box.session.learnHosts(ctx, work)
	} else {
		err = work()
	}
	if err != nil {
		return err
	}
	own := m.box.session.instance
	made.ImageKey, made.Probed = all.imageKey, m.box.session.probed
	made.Env = slices.Concat(own.Env, own.Config.ExecEnv(made.Probed, own.Env, r.sandbox.options.LookupEnv))
	// The container's current git branch is deleted before the snapshot is saved. Otherwise every container that starts
	// from the snapshot would have the branch, and ralph would think that an agent had made it.
	if err := m.git.script(ctx, nil, nil, gitPrelude+"git update-ref -d HEAD"); err != nil {
		return err
	}
	if err := m.box.leave(); err != nil {
		return err
	}
	// The sidecars are saved too, because the lifecycle commands may have filled a database whose data every later
	// container needs.
	if len(r.sidecars) > 0 {
		if err := own.Sidecars.Save(ctx, made.Snapshot); err != nil {
			return err
		}
	}
	return r.sandbox.driver.Save(ctx, m.box.name, made.Snapshot)
}

// startBare starts a machine's container from the project's image, and gives it the copy's files. It runs none of the
// project's code.
func startBare(ctx context.Context, m *machine, packages []string) error {
	if err := m.link(ctx, setUp{Packages: packages}, ""); err != nil {
		return err
	}
	s := m.box.session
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
		err = s.asRoot(ctx, nil, `mkdir -p "$1"; chown "$2" "$1"`, m.box.workspace(), strings.TrimSpace(string(ids)))
	}
	if err != nil {
		return fmt.Errorf("make the workspace in the container: %w", err)
	}
	return m.update(ctx)
}

// install runs the devcontainer's lifecycle commands, and installs the project's dependencies. It then checks whether
// git's hooks need a program that the container lacks.
func install(ctx context.Context, m *machine, s loop.State, origin loop.Checkpoint, made *setUp) error {
	if err := m.box.session.runCreateHooks(ctx); err != nil {
		return err
	}
	if err := m.box.session.runHooks(ctx, startHooks); err != nil {
		return err
	}
	script, dir := cmp.Or(s.Contract.Parallel.Setup, m.Installer(m.guest.Files)), ""
	if script == "" {
		dir = s.Contract.Goal.Dir
		script = m.Installer(folder.Folder(m.guest.Files.Path(dir)))
	}
	if script != "" {
		commands := []devcontainer.Command{{Argv: proc.Shell(script)}}
		run := func(argv []string, output io.Writer) (int, error) {
			env := s.Env(loop.Turn{}, loop.RoleWorker)
			exit, err := m.box.exec(ctx, proc.Command{Argv: argv, Dir: dir, Env: env, Stdout: output, Stderr: output})
			return exit.Code, err
		}
		err := m.box.session.sandbox.runStep("the install of dependencies", commands, run)
		if err != nil && (s.Contract.Parallel.Setup != "" || ctx.Err() != nil || m.isLost(err)) {
			return cmp.Or(context.Cause(ctx), loop.Block(err))
		}
		if err != nil {
			const format = "In the sandbox, %v. If the gates need them, name a command that works in [parallel] setup."
			m.run.loop.Warn(fmt.Sprintf(format, loop.Word(err, nil).Cause))
			made.Snapshot = s.ID
		}
	}
	made.HooksLack = m.committer().missingProgram(ctx, origin)
	return context.Cause(ctx)
}

// forgetUnused removes the snapshots that neither this loop nor any live loop uses. If this loop has completed, and no
// other loop can reuse its set-up snapshot, that is removed too.
func (all *setUps) forgetUnused(ctx context.Context) {
	r, s := all.run, all.run.sandbox
	if all.current == nil {
		return
	}
	var needed []string
	if state, _ := r.loop.State(); state.Status != loop.StatusCompleted || all.current.Snapshot != state.ID {
		needed = append(needed, all.current.Snapshot)
	}
	for _, live := range r.loop.Project.Live() {
		theirs, _ := s.leases().get(live.ID)
		if live.Contract.Sandboxed && theirs.SetUp.Snapshot == "" {
			// A live loop has not yet recorded the name of its set-up snapshot. Any snapshot could be that loop's, so
			// none is removed.
			return
		}
		needed = append(needed, theirs.SetUp.Snapshot, live.ID+warmSuffix)
	}
	snapshots, _ := s.driver.Snapshots(ctx)
	for _, snapshot := range slices.DeleteFunc(snapshots, repo.Among(needed)) {
		s.driver.Forget(ctx, snapshot)
		_ = os.Remove(s.state.path(setUpRecord(snapshot)))
	}
}
