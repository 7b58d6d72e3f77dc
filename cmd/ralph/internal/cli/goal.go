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
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/folder"
)

// goalFlags holds the flags that say what a new loop is to work on. Its field `set` is the command's whole flag set,
// which also has the flags for ralph's settings.
type goalFlags struct {
	set *pflag.FlagSet

	prompt, file  string
	list, group   string
	issues        []int
	label         string
	fresh, dryRun bool
	// countsRounds is true for `ralph review --fix`, where the flag -n limits how many times ralph reviews and fixes
	// the code. The flag then does not set the limit on each loop's iterations.
	countsRounds bool
	// enabled is the loop from `ralph enable` that this run takes over, or nil.
	enabled *enabled
}

// addGoalFlags registers the flags of a command that starts a loop with the given preset. The preset is "" for a
// command that has none, such as `ralph run`.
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

// completeGoalFlags sets up shell completion for the values of --backend, --fallback, --critic and --network.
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

// request makes the request for a new loop from the flags. The parameter `words` holds the command's arguments, which
// form the prompt.
func (g *goalFlags) request(a *app, words []string) (draft.Request, error) {
	if g.set.Changed("issue-label") && g.label == "" {
		return draft.Request{}, loop.Problemf("the label is empty").Fix("name the one that the issues have")
	}
	request := draft.Request{List: a.path(g.list), Group: g.group, Fresh: g.fresh}
	request.Issues = loop.IssuesOf(g.issues, g.label)
	if g.file != "-" {
		request.PromptFile = a.path(g.file)
	}

	prompts := 0
	for _, isGiven := range []bool{len(words) > 0, g.set.Changed("prompt"), g.file != ""} {
		if isGiven {
			prompts++
		}
	}
	if prompts > 1 {
		return request, loop.Problemf("the prompt was given twice").Fix("give it as an argument, with -p or with -f")
	}
	var err error
	request.Prompt, err = g.readPrompt(a, words)
	if err == nil && prompts == 1 && strings.TrimSpace(request.Prompt) == "" {
		return request, loop.Problemf("the prompt is empty").Fix("say what the agent should do")
	}
	return request, err
}

// readPrompt returns the prompt from wherever the user gave it: as arguments, with -p, in a file or on standard input.
func (g *goalFlags) readPrompt(a *app, words []string) (string, error) {
	switch {
	case len(words) == 1 && (isFile(a.path(words[0])) || looksLikeFile(words[0])):
		return "", loop.Problemf("%s names a file", words[0]).
			Fix("use `-f %[1]s` for a prompt, or `--tasks %[1]s` for a task list", words[0])
	case len(words) > 0:
		return strings.Join(words, " "), nil
	case g.file == "-":
		prompt, err := folder.ReadText(a.Stdin, draft.MaxPrompt)
		if err != nil {
			return "", loop.Problemf("the prompt cannot be read from standard input: %v", err).
				Fix("leave large material in files")
		}
		return prompt, nil
	case g.file != "":
		return draft.ReadPrompt(a.path(g.file))
	}
	return g.prompt, nil
}

// looksLikeFile reports whether a one-word prompt has the extension of a text file. Such a word is probably a mistyped
// path, and no loop should be started for it.
func looksLikeFile(word string) bool {
	extensions := []string{".md", ".json", ".yaml", ".yml", ".txt"}
	return !strings.ContainsAny(word, " \n") && slices.Contains(extensions, filepath.Ext(word))
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// draft loads the settings, and returns a draft of the loop that the flags and the request ask for. Unless this is a
// dry run, it first cleans up after any runner that has died.
func (g *goalFlags) draft(ctx context.Context, a *app, p *control.Project, request draft.Request) (draft.Draft, error) {
	if !g.dryRun {
		// With --new, an error from the recovery is ignored, so that the user can start again even if the last loop
		// cannot be recovered.
		if err := p.Recover(ctx); err != nil && !g.fresh {
			return draft.Draft{}, err
		}
	}
	load := config.Load
	from := a.sources(p, g.set)
	from.Borrow = request.Driver == loop.DriverRunner
	if g.enabled != nil {
		request = g.enabled.request(request)
		load = g.enabled.settings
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
