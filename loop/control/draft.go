package control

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
	"ralph/loop/plan"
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
	// Gates are added to the project's.
	Gates        []string
	Conversation string
	Sandboxed    bool
}

// Draft is a loop that is ready to start. It survives a JSON round trip.
type Draft struct {
	Settings config.Settings `json:"settings"`
	Contract loop.Contract   `json:"contract"`
	// GateOrigins says where each of the contract's gates came from.
	GateOrigins []string    `json:"gate_origins,omitempty"`
	Counts      loop.Counts `json:"counts"`
	Warnings    []string    `json:"warnings,omitempty"`
}

// ReadPrompt reads a prompt file.
func ReadPrompt(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", fmt.Errorf("the prompt file cannot be read: %w; check its path", err)
	}
	defer func() { _ = file.Close() }()
	text, err := ReadText(file, MaxPrompt)
	if err != nil {
		return "", fmt.Errorf("the prompt file %s cannot be read: %w; name a text file, and leave large material for the agent to read", name, err)
	}
	return text, nil
}

// Draft works out the contract of a new loop, and checks that it can be kept. It changes nothing.
func (p *Project) Draft(ctx context.Context, settings config.Settings, request Request) (Draft, error) {
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return Draft{}, err
	}
	defer func() { _ = root.Close() }()
	d := &drafter{Draft: Draft{Settings: settings, Contract: settings.Contract}, project: p, root: root, request: request, list: &tasks.List{}}
	c := &d.Contract
	c.Driver, c.Conversation, c.Sandboxed, c.Goal.Preset = request.Driver, request.Conversation, request.Sandboxed, request.Preset
	for _, settle := range []func(context.Context) error{d.goal, d.gates, d.limits, d.protection, d.scm, d.agents} {
		if err := settle(ctx); err != nil {
			return Draft{}, err
		}
	}
	return d.Draft, nil
}

// drafter settles one part of a contract after another.
type drafter struct {
	Draft
	project *Project
	root    *os.Root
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
		return errors.New("both a prompt and a task list were given; give one of them")
	case prompted && strings.TrimSpace(request.Prompt) == "":
		return errors.New("the prompt is empty; say what the agent should do")
	case len(request.Prompt) > MaxPrompt:
		return fmt.Errorf("the prompt is over the limit of %d KiB; leave large material in files for the agent to read", MaxPrompt>>10)
	case goal.Preset != "":
		goal.Prompt, err = d.project.presetPrompt(goal.Preset, goal.Aim)
	default:
		goal.Prompt = request.Prompt
	}
	if name, inside := d.project.Relative(d.project.Root, request.PromptFile); inside && request.PromptFile != "" {
		d.prompts = append(d.prompts, name)
	}
	d.Counts = loop.Counts{Total: 1, Open: 1}
	switch {
	case err != nil:
	case goal.Preset == loop.PresetReview:
		goal.Since, err = d.project.reviewBase(ctx)
	case goal.Preset == loop.PresetPlan:
		if specs, _ := fs.ReadDir(d.root.FS(), "specs"); len(specs) == 0 && goal.Aim == "" {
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

// ErrNoList is the error of FindList when no list is named and the project has none.
var ErrNoList = errors.New("there is no prompt and no task list; give a prompt, name a list with --tasks, or write prd.json or " + plan.Index)

// FindList returns the slash path of the list that the user named, or else of the project's own.
func (p *Project) FindList(settings config.Settings, name, group string) (string, error) {
	if name == "" && group != "" {
		name = "tasks"
	}
	if name = cmp.Or(name, settings.PRD.Path); name == "" {
		name, _ = tasks.Default(os.DirFS(p.Root))
	}
	if name == "" {
		return "", ErrNoList
	}
	path, inside := p.Relative(p.Root, name)
	if !inside {
		return "", fmt.Errorf("the task list %s is outside the project %s; move it in, or name its project with -C", name, p.Root)
	}
	return path, nil
}

func (d *drafter) listGoal() (err error) {
	goal, name := &d.Contract.Goal, d.request.List
	if goal.Preset == loop.PresetBuild {
		goal.Progress = cmp.Or(goal.Progress, plan.Progress)
		if name == "" && d.request.Group == "" && exists(filepath.Join(d.project.Root, plan.Index)) {
			name = plan.Index
		}
	}
	goal.Group = d.request.Group
	if goal.List, err = d.project.FindList(d.Settings, name, goal.Group); err != nil {
		if goal.Preset == loop.PresetBuild && name == "" {
			return plan.ErrNoPlan
		}
		return err
	}
	if d.list, err = tasks.Open(d.root.FS(), goal.List, goal.Group); errors.Is(err, fs.ErrNotExist) && !strings.Contains(err.Error(), "; ") {
		return fmt.Errorf("%w; check the path of the task list", err)
	} else if err != nil {
		return err
	}
	d.Counts = loop.Count(d.list.Tasks)

	prompt, guardrails := tasks.Beside(d.root.FS(), goal.List)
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
		if path, inside := d.project.Relative(d.project.Root, dir); !inside {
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
