// Package draft turns the settings and a request into the contract of a new loop, and checks that the contract can
// be kept. It changes nothing.
package draft

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/folder"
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
	// List and Group name a task list. If both are empty and there is no prompt, ralph uses the list that it finds in
	// the project.
	List, Group string
	// Base is the ref with which a review compares the work. It may be empty.
	Base string
	// Issues names the GitHub issues that are the tasks. Fresh asks for a new loop, even if an earlier one is
	// unfinished.
	Issues loop.Issues
	Fresh  bool
	// Follow asks the loop to wait for new tasks when its list is done.
	Follow bool
	// Gates holds commands that become gates in addition to the project's own gates.
	Gates        []string
	Conversation string
	Sandboxed    bool
	// Workspace is the kind of workspace that the caller has asked for. It is empty if ralph is to choose.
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
	// LeavesCheckout says that the user has asked for the loop to work in a copy of the project. The loop then does not
	// switch the branch that the user has checked out.
	LeavesCheckout bool `json:"leaves_checkout,omitempty"`
	// PromiseIsPrompts says that ralph took the promise from a <promise> tag in the user's prompt.
	PromiseIsPrompts bool `json:"promise_is_prompts,omitempty"`
	// Omissions are the parts of the list's file that look like work, but that the loop will not do.
	Omissions []tasks.Omission `json:"omissions,omitempty"`
	Warnings  []string         `json:"warnings,omitempty"`
	// Feedback is what a person has said about the tasks before the loop starts.
	Feedback []loop.Feedback `json:"feedback,omitempty"`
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
	c.Driver, c.Conversation = request.Driver, request.Conversation
	c.Sandboxed, c.Goal.Preset = request.Sandboxed, request.Preset
	for _, decide := range []func(context.Context) error{
		d.goal, d.follow, d.promise, d.gates, d.limits, d.scm, d.protection, d.workspace,
		d.programs, d.agents, d.serverTools,
	} {
		if err := decide(ctx); err != nil {
			return Draft{}, err
		}
	}
	return d.Draft, nil
}

// drafter decides the parts of a contract, one after another.
type drafter struct {
	Draft
	project *store.Project
	root    folder.Folder
	request Request
	list    *tasks.List
	// prompts holds the paths of the project's files from which the goal's prompt was read.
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
		goal.Since, err = reviewBase(ctx, d.project, d.request.Base)
	case goal.Preset == loop.PresetPlan:
		if specs, _ := fs.ReadDir(d.root, "specs"); len(specs) == 0 && goal.Aim == "" {
			d.warn("specs/ is empty and there is no --goal, so the agent has only the code to plan from.")
		}
	case !prompted:
		err = d.listGoal()
	}
	if strings.ContainsAny(goal.Prompt, "\uFFFD\x00") {
		d.warn("Some characters of the prompt could not be read. Save its file as UTF-8.")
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

// These are the default limits on iterations.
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
		// The wait between iterations is turned off, because an agent that drives the loop itself sets its own pace.
		c.Limits.Sleep = 0
	}
	if c.Goal.Preset.WritesDocument() {
		c.Limits.MinIterations, c.Reviews, c.Parallel, c.Critic = 0, loop.Reviews{}, loop.Parallel{}, loop.CriticNever
	}
	// `ralph plan` and `ralph review` take a limit on iterations only from a flag or an environment variable. A limit
	// in a settings file is meant for loops that work on tasks, and would make a review run several times.
	applies := !c.Goal.Preset.WritesDocument() || d.Settings.Given(config.KeyIterations)
	if applies && !d.Settings.IsDefault(config.KeyIterations) {
		return nil
	}
	d.Settings.Forget(config.KeyIterations)
	switch {
	case c.Goal.Preset == loop.PresetReview:
		c.Limits.Iterations = 1
	case c.Goal.Preset == loop.PresetPlan:
		c.Limits.Iterations = planIterations
	case c.Goal.Follow:
		// A loop that waits for new tasks gets no limit on iterations. Nobody knows how many tasks will come, and each
		// task has a limit of its own.
		c.Limits.Iterations = 0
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
