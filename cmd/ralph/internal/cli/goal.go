package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
	"ralph/loop/draft"
	"ralph/loop/folder"
)

// goalFlags are the flags that say what a new loop is for, beside the settings.
type goalFlags struct {
	set *pflag.FlagSet

	prompt, file  string
	list, group   string
	issues        []int
	label         string
	fresh, dryRun bool
	// countsRounds says that -n bounds the rounds of a series, and each loop has its default number of iterations.
	countsRounds bool
	// enabled is the loop that is taken over, if one is.
	enabled *enabled
}

// addGoalFlags registers the flags of a command that starts a loop with that preset.
func addGoalFlags(flags *pflag.FlagSet, preset loop.Preset) *goalFlags {
	g := &goalFlags{set: flags}
	flags.SortFlags = false
	if preset == "" {
		flags.StringVarP(&g.prompt, "prompt", "p", "", "the task, as `TEXT`")
		flags.StringVarP(&g.file, "file", "f", "", "read the task from `FILE`, or from standard input for -")
	}
	if preset == "" || preset == loop.PresetBuild {
		flags.StringVar(&g.list, "tasks", "", "work through the task list at `PATH`")
		flags.StringVar(&g.group, "group", "", "only the tasks of tasks/_groups/`NAME`.json")
	}
	if preset == "" {
		flags.IntSliceVar(&g.issues, "issue", nil, "work on the GitHub issue `N`; may be repeated")
		flags.StringVar(&g.label, "issue-label", "", "work through the open GitHub issues that have `LABEL`")
	}
	config.AddFlags(flags)
	flags.BoolVar(&g.fresh, "new", false, "start a new loop, even if the last one is unfinished")
	flags.BoolVar(&g.dryRun, "dry-run", false, "show the preflight and the first prompt, and run nothing")
	return g
}

// completeGoalFlags tells the shell what the flags of a new loop take.
func completeGoalFlags(cmd *cobra.Command) {
	backends := func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var names []cobra.Completion
		for _, backend := range agent.Backends() {
			names = append(names, cobra.CompletionWithDesc(backend.Name, backend.Title))
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
	words := func(words ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	}
	_ = cmd.RegisterFlagCompletionFunc("backend", backends)
	_ = cmd.RegisterFlagCompletionFunc("fallback", backends)
	_ = cmd.RegisterFlagCompletionFunc("critic", words("auto", "always", "never"))
	_ = cmd.RegisterFlagCompletionFunc("network", words("allowlist", "public", "none", "open"))
}

// request makes the request for a new loop from the flags and the words of its prompt.
func (a *app) request(g *goalFlags, words []string) (draft.Request, error) {
	request := draft.Request{Prompt: g.prompt, List: a.path(g.list), Group: g.group, Fresh: g.fresh}
	request.Issues = loop.IssuesOf(g.issues, g.label)
	if g.set.Changed("issue-label") && g.label == "" {
		return request, loop.Problemf("the label is empty").Fix("name the one that the issues have")
	}
	given := 0
	for _, present := range []bool{len(words) > 0, g.set.Changed("prompt"), g.file != ""} {
		if present {
			given++
		}
	}
	var err error
	switch {
	case given > 1:
		return request, loop.Problemf("the prompt was given twice").Fix("give it as an argument, with -p or with -f")
	case len(words) == 1 && (isFile(a.path(words[0])) || looksLikeFile(words[0])):
		return request, loop.Problemf("%s names a file", words[0]).
			Fix("use `-f %[1]s` for a prompt, or `--tasks %[1]s` for a task list", words[0])
	case len(words) > 0:
		request.Prompt = strings.Join(words, " ")
	case g.file == "-":
		if request.Prompt, err = folder.ReadText(a.stdin, draft.MaxPrompt); err != nil {
			err = loop.Problemf("the prompt cannot be read from standard input: %v", err).
				Fix("leave large material in files")
		}
	case g.file != "":
		request.PromptFile = a.path(g.file)
		request.Prompt, err = draft.ReadPrompt(request.PromptFile)
	}
	if err == nil && given > 0 && strings.TrimSpace(request.Prompt) == "" {
		err = loop.Problemf("the prompt is empty").Fix("say what the agent should do")
	}
	return request, err
}

// looksLikeFile tells a mistyped path from a prompt, before it costs a loop.
func looksLikeFile(word string) bool {
	return !strings.ContainsAny(word, " \n") && slices.Contains([]string{".md", ".json", ".yaml", ".yml", ".txt"}, filepath.Ext(word))
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// draft works out the loop that the flags and a request ask for. Unless it is
// a dry run, it first cleans up after a runner that died.
func (a *app) draft(ctx context.Context, p project, g *goalFlags, request draft.Request) (draft.Draft, error) {
	if !g.dryRun {
		// --new is the way past a loop that cannot be recovered.
		if err := p.Recover(ctx); err != nil && !g.fresh {
			return draft.Draft{}, err
		}
	}
	from, load := sources(a, p, g.set), config.Load
	from.Borrow = request.Driver == loop.DriverRunner
	if g.enabled != nil {
		request, load = g.enabled.request(request), g.enabled.settings
	}
	settings, err := load(from)
	if err != nil {
		return draft.Draft{}, err
	}
	if g.countsRounds {
		delete(settings.Origins, config.KeyIterations)
	}
	request.Sandboxed = settings.Sandbox.Enabled && request.Driver == loop.DriverRunner
	if settings.Sandbox.Enabled && !request.Sandboxed && settings.Given(config.KeySandbox) {
		return draft.Draft{}, loop.Problemf("only a loop that ralph runs can be sandboxed").
			Fix("use `ralph run --sandbox`")
	}
	return p.Draft(ctx, settings, request)
}
