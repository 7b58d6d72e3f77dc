package turn

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/folder"
	"ralph/loop/plan"
	"ralph/loop/prompt"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
)

// Prompt returns the task and the prompt of a turn that has begun.
func Prompt(
	ctx context.Context, p *store.Project, s loop.State, t loop.Turn, files protect.TaskFiles,
) (loop.Task, string, error) {
	it := prompt.Iteration{
		State: s, Turn: t, Task: s.Task(files.List.Tasks, t.Task),
		Progress: string(files.Progress), Rules: Rules(p.Files()),
		List: s.Tasks(files.List.Tasks), Context: files.List.Context,
	}
	if s.Contract.Driver == loop.DriverRunner {
		it.Shell = shellOf(p.Files(), s, t, it.Task)
	}
	var err error
	if it.Guardrails, err = p.Guardrails().All(s.Contract.Goal); err != nil {
		p.Options.Log.Warn().Err(err).Msg("the prompt has no guardrails")
	}
	if custom := customAgents(s); custom.Dir != "" {
		file := path.Join(custom.Folder(s.Contract.Permissions.Access), "NAME"+custom.Suffix)
		it.HelperFormat = file + ", " + custom.Format
	}
	it.Feedback = s.FeedbackOn(t.Task)
	it.Rejected = rejectedChange(ctx, repo.Open(p.Root, s.ID), it.Feedback, files)
	it.Material, err = presetMaterial(ctx, p, s)
	return it.Task, it.Text(), err
}

// rejectedChange returns the diff of the latest change that a person has rejected. It returns "" if there is none, or
// if git no longer has it.
func rejectedChange(ctx context.Context, git *repo.Repo, feedback []loop.Feedback, files protect.TaskFiles) string {
	for _, f := range slices.Backward(feedback) {
		if f.Rejected != nil {
			diff, _ := git.Patches().Text(ctx, f.Rejected.From, f.Rejected.To, files.Names())
			return diff
		}
	}
	return ""
}

// shellOf returns what a turn's prompt tells the agent about its shell: the commands that it may run, and how long each
// may take.
func shellOf(project folder.Folder, s loop.State, t loop.Turn, task loop.Task) prompt.Shell {
	request := Request(s, t, task, "")
	if request.Agent.Backend == loop.BackendCommand {
		return prompt.Shell{}
	}
	request.Dir, request.Stall = project.Path(s.Contract.Goal.Dir), s.Contract.Limits.Stall
	shell := agent.ShellFor(request)
	return prompt.Shell{Commands: shell.Commands, Rules: request.Permissions.AllowTools, Timeout: shell.Timeout}
}

// presetMaterial returns the example or the diff that follows a preset's prompt.
func presetMaterial(ctx context.Context, p *store.Project, s loop.State) (string, error) {
	switch goal := s.Contract.Goal; goal.Preset {
	case loop.PresetPlan:
		return prompt.Example("A task file, plan/002-cap-fine.md", plan.Example), nil
	case loop.PresetReview:
		patches := repo.Open(p.Root, s.ID).Patches()
		diff, err := patches.Text(ctx, goal.Since, cmp.Or(s.Tree.Tree, "HEAD"), []string{protect.ReviewFile})
		return prompt.Diff("The change", diff), err
	default:
		return "", nil
	}
}

const maxRule = 1 << 20

// Rules returns the text of all the files in the project's .ralph-rules folder, joined together.
func Rules(project folder.Folder) string {
	var rules []string
	_ = fs.WalkDir(project, store.RulesDir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			if text, _ := project.Text(name, maxRule); strings.TrimSpace(text) != "" {
				rules = append(rules, strings.TrimSpace(text))
			}
		}
		return nil
	})
	return strings.Join(rules, "\n\n")
}

// customAgents says where, and in what format, the working agent may write custom agents. The result is zero without
// --auto-agents.
func customAgents(s loop.State) agent.CustomAgents {
	if !s.Contract.Style.AutoAgents || len(s.Contract.Agents) == 0 {
		return agent.CustomAgents{}
	}
	backend, _ := agent.Lookup(s.Contract.Agents[0].Backend)
	return backend.CustomAgents
}

// HelpersAmong picks out the files that define custom agents, which the working agent may write with --auto-agents. It
// returns the names of those agents.
func HelpersAmong(s loop.State, files []string) []string {
	custom := customAgents(s)
	var names []string
	for _, file := range files {
		inFolder := folder.Within(file, custom.Dir) || folder.Within(file, custom.Folder(s.Contract.Permissions.Access))
		if name, ok := strings.CutSuffix(path.Base(file), custom.Suffix); ok && inFolder {
			names = append(names, loop.Headline(name))
		}
	}
	return names
}
