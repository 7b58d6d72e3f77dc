package cli

import (
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/console"
	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/changeset"
	"ralph/loop/control"
	"ralph/loop/repo"
	"ralph/loop/report"
)

// maxFileDiff is how much of one file's diff is held in memory and printed.
const maxFileDiff = 256 << 20

func diffCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [TASK]",
		Short: "Show what the loop, or one task, has changed",
		Long: "Show what the loop, or one task, has changed, " +
			"also if that work was set aside or is on the loop's own branch.\n" +
			"The task list and the progress file are left out. With --json, only the files are listed.",
		Example:           "  ralph diff --stat\n  ralph diff US-004 | less",
		Args:              arguments(0, 1),
		ValidArgsFunction: completeTask(a, &listFlags{}, func(loop.Task) bool { return true }),
	}
	stat := cmd.Flags().Bool("stat", false, "list only the files, and the size of each change")
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, args []string) error {
		if a.loopID == "" && len(args) > 0 && len(p.Live()) == 0 {
			a.loopID = p.LoopOfTask(args[0])
		}
		l, err := p.Loop(a.loopID)
		if err != nil {
			return err
		}
		set, err := l.Changes(ctx, cmp.Or(args...))
		switch {
		case err != nil:
			return err
		case a.JSON:
			return a.PrintJSON(struct {
				Files []report.File `json:"files"`
			}{control.FilesOf(set)})
		case len(set.Files) == 0:
			a.Progress().Text("There are no changes.")
			return nil
		case *stat:
			a.Out().Diffstat(control.FilesOf(set))
			return nil
		}
		return printDiff(ctx, a, set)
	})
	return a.aboutLoop(cmd)
}

// printDiff prints the diff of each file in the set. On a terminal, control characters are removed. A pipe or a file
// gets the exact bytes, which `git apply` needs.
func printDiff(ctx context.Context, a *app, set changeset.Set) error {
	show := a.Out().Diff
	if console.TerminalOf(a.Stdout) == nil {
		show = func(text string) { _, _ = io.WriteString(a.Stdout, text) }
	}
	return set.EachPatch(ctx, maxFileDiff, func(patch repo.FilePatch) {
		show(patch.Text)
		if patch.Cut {
			a.Progress().Warn("The diff of " + patch.Name + " is over 256 MB, and was cut.")
		}
	})
}
