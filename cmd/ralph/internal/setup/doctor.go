package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"ralph/cmd/ralph/internal/setup/install"
	"ralph/loop"
	"ralph/loop/awake"
	"ralph/loop/config"
	"ralph/loop/draft"
	"ralph/loop/folder"
	"ralph/loop/gate"
	"ralph/loop/proc"
	"ralph/loop/repo"
	"ralph/loop/tail"
	"ralph/loop/tasks"
	"ralph/sandbox"
)

// Check is the result of one check of `ralph doctor`. For every failure and warning, Fix says what to do about it.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Status is how a check went.
type Status string

// These are the statuses that a check can have. Only Failure means that a loop cannot run with the current settings.
const (
	OK      Status = "ok"
	Info    Status = "info"
	Warning Status = "warning"
	Failure Status = "failure"
)

// DoctorOptions say what to examine.
type DoctorOptions struct {
	config.Sources
	// StateDir is the folder that holds the state of every project. ProjectState is the current project's folder inside
	// it.
	StateDir, ProjectState string
}

// patience is the time limit for all the checks of `ralph doctor` together.
const patience = 30 * time.Second

type doctor struct {
	DoctorOptions
	settings config.Settings
}

// Doctor runs all the checks concurrently, and returns their results. It calls no model, and runs none of the project's
// own commands.
func Doctor(ctx context.Context, options DoctorOptions) []Check {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	d := &doctor{DoctorOptions: options}
	configuration := d.load()
	exams := []func(context.Context) []Check{
		d.git, d.stateFolder, d.agents, d.gates, d.taskList, d.clients, d.engine, d.devcontainer, d.sleep,
	}
	found := make([][]Check, len(exams))
	var running sync.WaitGroup
	for i, exam := range exams {
		running.Go(func() { found[i] = exam(ctx) })
	}
	running.Wait()
	return append([]Check{configuration}, slices.Concat(found...)...)
}

// finding turns an error into a Check with the given name and status. The parameter `fix` is the advice to give if the
// error carries no advice of its own.
func finding(name string, status Status, err error, fix string) Check {
	wording := loop.Word(err, nil)
	return Check{name, status, wording.Cause, cmp.Or(wording.Fix, fix)}
}

// load reads ralph's settings into d, and returns a Check that says whether they are valid. If they are invalid, it
// puts minimal settings in their place, so that the checks which need no network can still run.
func (d *doctor) load() Check {
	const name = "configuration"
	var err error
	if d.settings, err = config.Load(d.Sources); err != nil {
		d.settings.Contract = loop.Contract{Agents: make([]loop.Agent, 1),
			Permissions: loop.Permissions{Access: loop.AccessWorkspace}}
		return finding(name, Failure, err, "correct that setting")
	}
	return Check{name, OK,
		cmp.Or(strings.Join(d.settings.Read, ", "), "the defaults; `ralph init` writes a ralph.toml"), ""}
}

// ask runs a program and returns the first line of its standard output. If the program fails, the error quotes the
// first line of its standard error.
func ask(ctx context.Context, dir string, argv ...string) (string, error) {
	var stdout, stderr tail.Buffer
	exit, err := proc.Run(ctx, proc.Command{Argv: argv, Dir: dir, Stdout: &stdout, Stderr: &stderr, Grace: time.Second})
	switch line := strings.Join(argv, " "); {
	case err != nil:
		return "", err
	case exit.Stopped:
		return "", fmt.Errorf("`%s` did not answer within %s", line, loop.Duration(patience))
	case exit.Code != 0:
		return "", fmt.Errorf("`%s` failed: %s", line,
			cmp.Or(loop.Headline(stderr.String()), fmt.Sprint("exit code ", exit.Code)))
	}
	return loop.Headline(stdout.String()), nil
}

func (d *doctor) git(ctx context.Context) []Check {
	const name, oldestMinor = "git", 31
	version, err := ask(ctx, d.Dir, "git", "version")
	var major, minor int
	_, _ = fmt.Sscanf(version, "git version %d.%d", &major, &minor)
	if major < 2 || major == 2 && minor < oldestMinor {
		return []Check{{name, Failure, cmp.Or(err, errors.New(version+" is too old")).Error(),
			fmt.Sprintf("install git 2.%d or later", oldestMinor)}}
	}
	version = strings.TrimPrefix(version, "git version ")
	if !repo.IsRoot(d.Dir) {
		return []Check{{name, Warning, version + "; this is no repository, so a loop makes no commits",
			"run `git init`"}}
	}
	if _, err := ask(ctx, d.Dir, "git", "rev-parse", "--git-dir"); err != nil {
		return []Check{{name, Failure, err.Error(), "run `git status` here and follow its advice"}}
	}
	if _, err := ask(ctx, d.Dir, "git", "var", "GIT_COMMITTER_IDENT"); err != nil {
		return []Check{{name, Warning, version + "; git does not know who you are, so commits are made as ralph",
			"set user.name and user.email with `git config --global`"}}
	}
	return []Check{{name, OK, version, ""}}
}

func (d *doctor) stateFolder(context.Context) []Check {
	const name = "state folder"
	// The state folder may not exist yet, because the first loop creates it. In that case, the write test is made in
	// the nearest parent folder that exists.
	dir := d.StateDir
	probe, err := os.MkdirTemp(dir, ".doctor")
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		probe, err = os.MkdirTemp(dir, ".doctor")
	}
	if err == nil {
		err = os.Remove(probe)
	}
	if err != nil {
		return []Check{{name, Failure, fmt.Sprintf("%s cannot be written: %v", d.StateDir,
			cmp.Or(errors.Unwrap(err), err)), "fix its permissions, or set RALPH_STATE_DIR"}}
	}
	return []Check{{name, OK, d.StateDir, ""}}
}

func (d *doctor) gates(context.Context) []Check {
	const name = "gates"
	gates, origin := d.settings.Contract.Gates, d.settings.Origin(config.KeyGates)
	if len(gates) == 0 && !d.settings.NoGate {
		gates, origin = gate.Detect(os.DirFS(filepath.Join(d.Dir, d.settings.Contract.Goal.Dir))), "detected"
	}
	if len(gates) == 0 {
		return []Check{{name, Warning, "none, so only a critic can check a claim",
			"add a [[gate]] to ralph.toml, or pass --gate"}}
	}
	var commands []string
	for _, g := range gates {
		commands = append(commands, "`"+loop.Headline(g.Command)+"`")
	}
	return []Check{{name, OK, fmt.Sprintf("%s (%s)", strings.Join(commands, ", "), origin), ""}}
}

func (d *doctor) taskList(context.Context) []Check {
	const name = "task list"
	root, err := os.OpenRoot(d.Dir)
	if err != nil {
		return []Check{finding(name, Failure, err, "fix the project folder's permissions")}
	}
	defer root.Close()
	path, err := draft.FindList(folder.Folder(d.Dir), d.settings, "", "")
	if errors.Is(err, draft.ErrNoList) {
		return []Check{{name, Info, "none; give `ralph run` a prompt, or let `ralph plan` write one", ""}}
	} else if err != nil {
		return []Check{{name, Info, err.Error(), ""}}
	}
	list, err := tasks.Open(root.FS(), path, "")
	switch {
	case errors.Is(err, tasks.ErrEmpty) && d.settings.PRD.Path == "":
		return []Check{{name, Info, path + " has no tasks yet", ""}}
	case err != nil:
		return []Check{finding(name, Failure, err, "correct "+path+", or name another list in prd.path")}
	}
	counts := loop.Count(list.Tasks)
	return []Check{{name, OK, fmt.Sprintf("%s: %s, %d open", path, loop.Plural(counts.Total, "task"), counts.Open), ""}}
}

// clients checks the hooks and servers that `ralph install` has put into other programs.
func (d *doctor) clients(context.Context) []Check {
	const name = "hooks"
	installations, err := install.Installed(d.StateDir, d.Dir)
	switch {
	case err != nil:
		return []Check{finding(name, Warning, err, "run `ralph install` again")}
	case len(installations) == 0:
		return []Check{{name, Info, "none installed; `ralph install` connects ralph to an agent or an editor", ""}}
	}
	var checks []Check
	for _, i := range installations {
		check := Check{i.Client + " " + name, OK, "run " + i.Binary, ""}
		if i.Problem != "" {
			check.Status, check.Detail, check.Fix = Failure, i.Problem, i.Fix
		}
		checks = append(checks, check)
	}
	return checks
}

// engine checks the Docker engine or the Kubernetes cluster, whichever runs the sandbox's containers. If the cluster
// has an image registry configured, it checks both, because Docker then builds the pods' image.
func (d *doctor) engine(ctx context.Context) []Check {
	switch box := d.settings.Sandbox; {
	case !box.OnCluster():
		return d.docker(ctx)
	case box.Kubernetes.Registry == "":
		return d.cluster(ctx)
	}
	return append(d.docker(ctx), d.cluster(ctx)...)
}

func (d *doctor) docker(ctx context.Context) []Check {
	const name = "sandbox"
	engine, err := sandbox.Engine(ctx, d.Getenv)
	if err == nil {
		return []Check{{name, OK, engine, ""}}
	}
	return []Check{d.ofSandbox(finding(name, Failure, err, "start Docker, or set DOCKER_HOST"))}
}

// ofSandbox takes a failed check of something that only the sandbox needs. If the settings do not enable the sandbox,
// it turns the failure into a warning.
func (d *doctor) ofSandbox(check Check) Check {
	if !d.settings.Sandbox.Enabled {
		check.Status, check.Detail = Warning, check.Detail+" (only the sandbox needs it)"
	}
	return check
}

func (d *doctor) devcontainer(ctx context.Context) []Check {
	const name = "devcontainer"
	found, err := sandbox.Examine(ctx, sandbox.Options{
		Project: d.Dir, StateDir: d.ProjectState, Settings: d.settings, LookupEnv: os.LookupEnv,
	})
	if err != nil {
		const fix = `correct it, or set devcontainer = "default" under [sandbox] in ralph.toml`
		return []Check{d.ofSandbox(finding(name, Failure, err, fix))}
	}
	checks := []Check{{name, OK, found.Summary, ""}}
	if found.Unread != nil {
		checks = append(checks, finding(name, Warning, found.Unread, "check the Feature's name and the network"))
	}
	if found.Refused != nil {
		checks = append(checks, finding(name, Info, found.Refused, ""))
	}
	return checks
}

func (d *doctor) sleep(context.Context) []Check {
	const name = "sleep"
	if !d.settings.InhibitSleep {
		return []Check{{name, Info, "the inhibitor was not checked", ""}}
	}
	release, err := awake.Inhibit("ralph doctor is trying its lock")
	release()
	if err != nil {
		return []Check{finding(name, Warning, err, "")}
	}
	return []Check{{name, OK, "a loop can keep this machine awake", ""}}
}
