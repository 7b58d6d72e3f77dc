package cli

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

// decider makes the commands with which a person decides on one task.
type decider struct {
	app   *app
	named *listFlags
}

// decision carries out a person's decision on one task, and returns a sentence that says what it did. The parameter
// `text` holds the words that the person typed after the task's id.
type decision func(ctx context.Context, list control.TaskList, id, text string) (string, error)

func (d decider) commands() []*cobra.Command {
	return []*cobra.Command{
		d.command(acceptTask, &cobra.Command{
			Use:   "accept [ID]",
			Short: "Close a task on your own word",
			Long: "Close a task on your own word, and land its work if that was set aside. The gates must be green.\n" +
				"The id may be left out if only one task waits.",
			Example: "  ralph tasks accept US-004",
			Args:    arguments(0, 1),
		}),
		d.command(dropTask, &cobra.Command{
			Use:   "drop ID",
			Short: "Skip a task, and take its work back if it is closed",
			Long: "Mark a task skipped. If it is closed, take its commit back and keep the others.\n" +
				"The gates run on the result. If they fail, or if there is a conflict, nothing changes.",
			Example: "  ralph tasks drop US-004",
			Args:    arguments(0, 1),
		}),
		d.command(redoTask, &cobra.Command{
			Use:   "redo ID [WHY]",
			Short: "Take one closed task's work back, and open the task again",
			Long: "Take one closed task's commit back as `drop` does, and open the task again.\n" +
				"Its next prompt has your reason and the change that you rejected.",
			Example: `  ralph tasks redo US-004 "Round half up, as the invoice does"`,
			Args:    arguments(0, math.MaxInt),
		}),
		d.command(answerTask, &cobra.Command{
			Use:   "answer ID TEXT",
			Short: "Answer a task's question, and open the task again",
			Long: "Answer a task's question, or give advice to one that is stuck, and open it again.\n" +
				"Only that task's prompts carry the text.",
			Example: `  ralph tasks answer US-004 "Use the provider in pay.js"`,
			Args:    arguments(1, math.MaxInt),
		}),
	}
}

func acceptTask(ctx context.Context, list control.TaskList, id, _ string) (string, error) {
	done, err := list.Accept(ctx, id)
	return report.Decided(done), err
}

func dropTask(ctx context.Context, list control.TaskList, id, _ string) (string, error) {
	done, err := list.Drop(ctx, id)
	return report.Decided(done), err
}

func redoTask(ctx context.Context, list control.TaskList, id, why string) (string, error) {
	done, err := list.Redo(ctx, id, why)
	return report.Decided(done), err
}

func answerTask(ctx context.Context, list control.TaskList, id, text string) (string, error) {
	return "The task is open again, and its prompts will carry your answer.", list.Answer(ctx, id, text)
}

func (d decider) command(decide decision, cmd *cobra.Command) *cobra.Command {
	a := d.app
	cmd.Flags().StringVar(&d.named.path, "tasks", "", "the task list at `PATH`")
	cmd.ValidArgsFunction = completeTask(a, d.named, func(loop.Task) bool { return true })
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, args []string) error {
		list, err := d.listWith(p, cmp.Or(args...))
		if err != nil {
			return err
		}
		// The first argument must be a task id, so an empty id is inserted if the user left it out. If the loop runs on
		// a plain prompt, it has only one task. Any argument other than that task's id is then taken as text, such as a
		// reason.
		if list.Path == "" && (len(args) == 0 || args[0] != loop.PromptTask) || len(args) == 0 {
			args = append([]string{""}, args...)
		}
		if l := list.Loop(); l != nil && cmd.Name() != "answer" {
			announceWait(a, l)
		}
		sentence, err := decide(ctx, list, args[0], strings.Join(args[1:], " "))
		if err != nil {
			return err
		}
		return printChangedTasks(a, p, *d.named, sentence+whatNext(list.Loop()))
	})
	return a.aboutLoop(cmd)
}

// listWith reads the task list that holds the task with the given id. That is normally the latest loop's list. But
// after `ralph review --fix`, for example, the task may belong to an earlier loop. listWith then reads that loop's
// list, unless a loop is live or the user has given --loop.
func (d decider) listWith(p *launch.Project, task string) (control.TaskList, error) {
	list, err := readListToChange(d.app, p, *d.named)
	_, isListed := loop.Find(list.Tasks, task)
	if isListed && list.Loop() != nil || task == "" || d.app.loopID != "" || len(p.Live()) > 0 {
		return list, err
	}
	d.app.loopID = p.LoopOfTask(task)
	return readListToChange(d.app, p, *d.named)
}

// announceWait tells the user that their decision has to wait, if ralph's runner has an agent at work in the project's
// own folder. The decision is then carried out when that agent's iteration ends.
func announceWait(a *app, l *control.Loop) {
	s, err := l.Status()
	if err != nil || !s.Status.Live() || s.Contract.Driver != loop.DriverRunner {
		return
	}
	if s.HasJobInPlace() && s.Workers[0].Turn != nil {
		a.Progress().Text("An agent is at work in this folder, so ralph does that as soon as its iteration ends.")
	}
}

// whatNext returns the text to print after a decision on a loop that has ended. The text says what to do next, or that
// the loop has completed. For a live loop it is "".
func whatNext(l *control.Loop) string {
	account, err := l.Report()
	switch {
	case err != nil, account.State.Live():
		return ""
	case account.State == loop.StatusCompleted && account.Merged:
		return " The loop has completed."
	}
	return "\nNext: " + account.Next
}

// completeTask returns a function that completes task ids in the shell. It offers only the tasks for which `wanted`
// returns true.
func completeTask(a *app, named *listFlags, wanted func(loop.Task) bool) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		if p, err := a.Open(a.dir); err == nil && len(args) == 0 {
			list, _ := readList(a, p, *named)
			for _, task := range list.Tasks {
				if wanted(task) && strings.HasPrefix(task.ID, typed) {
					ids = append(ids, cobra.CompletionWithDesc(task.ID, loop.Headline(task.Title)))
				}
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}
