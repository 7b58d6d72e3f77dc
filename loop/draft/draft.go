// Package draft turns the settings and a request into the contract of a new loop, and checks that the contract can
// be kept. It changes nothing.
package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/folder"
	"ralph/loop/plan"
	"ralph/loop/store"
	"ralph/loop/tasks"
)

// MaxPrompt is the size limit of a prompt.
const MaxPrompt = 1 << 20

// Request is what a caller asks for beyond the settings. Its paths are absolute,
// or relative to the project's root.
type Request struct {
	Driver loop.Driver
	Preset loop.Preset
	// Prompt is the task. PromptFile, if set, is where it was read from.
	Prompt, PromptFile string
	// List and Group name a task list. With no prompt either, the project's own is used.
	List, Group string
	// Follow asks the loop to wait for new tasks when its list is done.
	Follow bool
	// Gates are added to the project's.
	Gates        []string
	Conversation string
	Sandboxed    bool
	// Workspace is the kind that the caller asked for, if any.
	Workspace loop.WorkspaceKind
	// Background says that the user goes on using the project's folder, so that the loop should work in a copy.
	Background bool
}

// Draft is a loop that is ready to start. It survives a JSON round trip.
type Draft struct {
	Settings config.Settings `json:"settings"`
	Contract loop.Contract   `json:"contract"`
	// GateOrigins says where each of the contract's gates came from.
	GateOrigins []string    `json:"gate_origins,omitempty"`
	Counts      loop.Counts `json:"counts"`
	// LeavesCheckout says that the user has asked for a worktree, so that the loop does not switch their branch.
	LeavesCheckout bool `json:"leaves_checkout,omitempty"`
	// Omissions is what looks like work in the list and will not be done.
	Omissions []tasks.Omission `json:"omissions,omitempty"`
	Warnings  []string         `json:"warnings,omitempty"`
}

// ReadPrompt reads a prompt file.
func ReadPrompt(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", loop.Problemf("the prompt file cannot be read: %v", err).
			Fix("check its path")
	}
	defer func() { _ = file.Close() }()
	text, err := folder.ReadText(file, MaxPrompt)
	if err != nil {
		return "", loop.Problemf("the prompt file %s cannot be read: %v", name, err).
			Fix("name a text file, and leave large material for the agent to read")
	}
	return text, nil
}

// New works out the contract of a new loop in a project.
func New(ctx context.Context, p *store.Project, settings config.Settings, request Request) (Draft, error) {
	d := &drafter{project: p, root: p.Files(), request: request, list: &tasks.List{}}
	d.Settings, d.Contract = settings, settings.Contract
	c := &d.Contract
	c.Driver, c.Conversation, c.Sandboxed, c.Goal.Preset = request.Driver, request.Conversation, request.Sandboxed, request.Preset
	for _, decide := range []func(context.Context) error{
		d.goal, d.follow, d.gates, d.limits, d.scm, d.protection, d.workspace, d.agents,
	} {
		if err := decide(ctx); err != nil {
			return Draft{}, err
		}
	}
	return d.Draft, nil
}

// drafter settles one part of a contract after another.
type drafter struct {
	Draft
	project *store.Project
	root    folder.Folder
	request Request
	list    *tasks.List
	// prompts are the project's files that the goal's prompt came from.
	prompts []string
}

func (d *drafter) warn(format string, args ...any) {
	d.Warnings = append(d.Warnings, fmt.Sprintf(format, args...))
}

func (d *drafter) goal(ctx context.Context) (err error) {
	goal, request := &d.Contract.Goal, d.request
	prompted := request.Prompt != "" || request.PromptFile != ""
	switch {
	case prompted && (request.List != "" || request.Group != ""):
		return loop.Problemf("both a prompt and a task list were given").
			Fix("give one of them")
	case prompted && strings.TrimSpace(request.Prompt) == "":
		return loop.Problemf("the prompt is empty").
			Fix("say what the agent should do")
	case len(request.Prompt) > MaxPrompt:
		return loop.Problemf("the prompt is over the limit of %d KiB", MaxPrompt>>10).
			Fix("leave large material in files for the agent to read")
	case goal.Preset != "":
		goal.Prompt, err = presetPrompt(d.project, goal.Preset, goal.Aim)
	default:
		goal.Prompt = request.Prompt
	}
	if name, inside := d.root.Relative(d.project.Root, request.PromptFile); inside && request.PromptFile != "" {
		d.prompts = append(d.prompts, name)
	}
	d.Counts = loop.Counts{Total: 1, Open: 1}
	switch {
	case err != nil:
	case goal.Preset == loop.PresetReview:
		goal.Since, err = reviewBase(ctx, d.project)
	case goal.Preset == loop.PresetPlan:
		if specs, _ := fs.ReadDir(d.root, "specs"); len(specs) == 0 && goal.Aim == "" {
			d.warn("specs/ is empty and there is no --goal, so the agent has only the code to plan from.")
		}
	case !prompted:
		err = d.listGoal()
	}
	if goal.Preset.WritesDocument() {
		goal.Progress, goal.Dir = "", ""
	}
	if info, statErr := d.root.Stat(cmp.Or(goal.Dir, ".")); err == nil && (statErr != nil || !info.IsDir()) {
		d.warn("The working directory %s does not exist here, so the project's root is used.", goal.Dir)
		goal.Dir = ""
	}
	return err
}

func (d *drafter) follow(context.Context) error {
	switch c := &d.Contract; {
	case !d.request.Follow:
	case c.Goal.List == "":
		return loop.Problemf("--follow waits for new tasks in a list, and a prompt has none").
			Fix("name a list with %s", loop.TermTasks)
	case c.Sandboxed:
		return loop.Problemf("a sandboxed loop cannot follow your list").
			Fix("leave out --follow, and run the same command again when there are new tasks")
	default:
		c.Goal.Follow = true
	}
	return nil
}

// ErrNoList is the error of FindList when no list is named and the project has none.
var ErrNoList = loop.Problemf("there is no prompt and no task list").
	Fix("give a prompt, name a list with %s, or write prd.json or %s", loop.TermTasks, plan.Index)

// FindList returns the slash path of the list that the user named, or else of the project's own.
func FindList(project folder.Folder, settings config.Settings, name, group string) (string, error) {
	if name == "" && group != "" && project.Has("tasks") {
		name = "tasks"
	}
	if name = cmp.Or(name, settings.PRD.Path); name == "" {
		return ownList(project)
	}
	path, inside := project.Relative(string(project), name)
	if !inside {
		return "", loop.Problemf("the task list %s is outside the project %s", name, project).
			Fix("move it in, or name its project with %s", loop.TermProject)
	}
	return path, nil
}

// ownList finds the list of a project whose user has named none. One in the current folder comes first.
func ownList(project folder.Folder) (string, error) {
	if name, found := tasks.Default(project); found {
		return name, nil
	}
	cwd, _ := os.Getwd()
	here, inside := project.Relative(cwd, ".")
	if !inside {
		here = "."
	}
	switch found := tasks.Find(project, here); len(found) {
	case 0:
		return "", ErrNoList
	case 1:
		return found[0], nil
	default:
		return "", loop.Problemf("the project has several task lists: %s", strings.Join(found, ", ")).
			Fix("name one with %s", loop.TermTasks)
	}
}

func (d *drafter) listGoal() (err error) {
	goal, name := &d.Contract.Goal, d.request.List
	if goal.Preset == loop.PresetBuild {
		goal.Progress = cmp.Or(goal.Progress, plan.Progress)
		if name == "" && d.request.Group == "" && d.root.Has(plan.Index) {
			name = plan.Index
		}
	}
	goal.Group = d.request.Group
	if goal.List, err = FindList(d.root, d.Settings, name, goal.Group); err != nil {
		if goal.Preset == loop.PresetBuild && name == "" {
			return plan.ErrNoPlan
		}
		return err
	}
	d.list, err = tasks.Open(d.root, goal.List, goal.Group)
	if errors.Is(err, fs.ErrNotExist) && !d.root.Has(goal.List) {
		return loop.Problemf("%v", err).Fix("check the path of the task list")
	} else if err != nil {
		return err
	}
	d.Omissions = d.list.Omissions()
	d.Counts = loop.Count(d.list.Tasks)

	prompt, guardrails := tasks.Beside(d.root, goal.List)
	goal.Guardrails = cmp.Or(goal.Guardrails, guardrails)
	if prompt = cmp.Or(d.Settings.PRD.Prompt, prompt); prompt != "" {
		text, err := ReadPrompt(filepath.Join(d.project.Root, prompt))
		if err != nil {
			return err
		}
		goal.Prompt = strings.TrimSpace(goal.Prompt + "\n" + text)
		d.prompts = append(d.prompts, prompt)
	}
	if dir := d.list.WorkingDirectory; dir != "" && goal.Dir == "" {
		if path, inside := d.root.Relative(d.project.Root, dir); !inside {
			d.warn("The list's working directory %s is not in this project, so the project's root is used.", dir)
		} else if path != "." {
			goal.Dir = path
		}
	}
	return nil
}

// Default limits on iterations.
const (
	promptIterations  = 20
	hookIterations    = 5
	listIterations    = 50
	iterationsPerTask = 3
	planIterations    = 6
)

func (d *drafter) limits(context.Context) error {
	c := &d.Contract
	if c.Driver != loop.DriverRunner {
		c.Limits.Sleep = 0 // whoever drives sets the pace
	}
	if c.Goal.Preset.WritesDocument() {
		c.Limits.MinIterations, c.Reviews, c.Parallel, c.Critic = 0, loop.Reviews{}, loop.Parallel{}, loop.CriticNever
	}
	// What a project sets for building would make a review repeat itself.
	if !d.Settings.IsDefault(config.KeyIterations) && (!c.Goal.Preset.WritesDocument() || d.Settings.Given(config.KeyIterations)) {
		return nil
	}
	switch {
	case c.Goal.Preset == loop.PresetReview:
		c.Limits.Iterations = 1
	case c.Goal.Preset == loop.PresetPlan:
		c.Limits.Iterations = planIterations
	case c.Goal.Follow:
		c.Limits.Iterations = 0 // no one knows how many tasks will come, and each has a limit of its own
		return nil
	case c.Goal.List != "":
		c.Limits.Iterations = max(listIterations, iterationsPerTask*d.Counts.Open)
	case c.Driver == loop.DriverHook:
		c.Limits.Iterations = hookIterations
	default:
		c.Limits.Iterations = promptIterations
	}
	c.Limits.Iterations = max(c.Limits.Iterations, c.Limits.MinIterations)
	return nil
}
