package control

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/draft"
	"ralph/loop/github"
	"ralph/loop/issues"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/tasks"
)

// This file makes the list of a loop whose tasks are issues. After that the loop treats it as any other list.

// importIssues writes a task list from the issues that a request names, and points the request at that list. It returns
// one sentence about each issue that it leaves out. If the request names no issues, it does nothing.
func importIssues(ctx context.Context, p *Project, settings config.Settings, request *draft.Request) ([]string, error) {
	wanted := request.Issues
	if wanted.IsZero() {
		return nil, nil
	}
	if err := checkIssues(*request); err != nil {
		return nil, err
	}
	request.List = loop.ImportedList(wanted.Numbers + " " + strings.ToLower(wanted.Label))
	earlier, was := p.predecessor(loop.Goal{List: request.List})
	var before protect.TaskFiles
	if earlier != nil {
		// The error is ignored, because the new loop can start without the earlier loop's list. It may then miss that a
		// person has already answered a task's question.
		before, _ = earlier.trusted.TaskFiles(was)
	}
	switch {
	case was.Status.Live() && !request.Fresh, was.Status.Live() && was.Contract.Driver == loop.DriverRunner:
		return nil, Active(was)
	case was.Unfinished && was.Baselined && !request.Fresh && before.List != nil:
		// The unfinished earlier loop will be continued, so its list is restored and the issues are not fetched again.
		return nil, restoreImported(earlier.Loop, before)
	}
	client := github.Client{Dir: p.Root, Limits: settings.Contract.Limits, Log: p.Options.Log}
	source, err := issues.Open(ctx, client, wanted)
	if err != nil {
		return nil, err
	}
	// isAnswered reports whether a person has answered a task's question through ralph, instead of on GitHub.
	isAnswered := func(id string) bool {
		return len(was.FeedbackOn(id)) > 0 && !was.IsAside(id) && isOpenIn(before, id)
	}
	all, err := source.Fetch(ctx, isAnswered)
	if err != nil {
		return nil, err
	}
	list, leftOut := issues.List(all, doneHere(ctx, repo.Open(p.Root, ""), all, was))
	if len(list) == 0 && !request.Follow {
		return nil, errNoIssues(wanted, leftOut)
	}
	return leftOut, p.WriteImported(request.List, tasks.Import(list))
}

func isOpenIn(files protect.TaskFiles, id string) bool {
	return files.List != nil && len(files.Marked(loop.Open, []string{id})) > 0
}

func checkIssues(request draft.Request) error {
	switch wanted := request.Issues; {
	case request.Prompt != "" || request.List != "" || request.Group != "":
		return loop.Problemf("both issues and a prompt or a task list were given").Fix("give one of them")
	case wanted.Numbers != "" && wanted.Label != "":
		return loop.Problemf("issues were named both by number and by label").Fix("give one of them")
	case slices.ContainsFunc(wanted.Each(), func(number int) bool { return number < 1 }):
		return loop.Problemf("the numbers of issues begin at 1").Fix("check %s", wanted.Numbers)
	}
	return nil
}

func errNoIssues(wanted loop.Issues, leftOut []string) error {
	if len(leftOut) == 0 {
		return loop.Problemf("no open issue has the label %q", wanted.Label).Fix("label one, or check the spelling")
	}
	reasons := strings.TrimSuffix(strings.Join(leftOut[:min(len(leftOut), 3)], " "), ".")
	return loop.Problemf("no issue can be taken. %s", reasons).Fix("deal with that on GitHub, and run this again")
}

// doneHere finds the issues that a commit in the user's checkout already closes, and returns them as done tasks. GitHub
// still shows them as open, because that commit is not merged yet. It leaves out any issue that is a pending task of
// the loop `earlier`.
func doneHere(ctx context.Context, git *repo.Repo, all []issues.Issue, earlier loop.State) []loop.Task {
	closed := git.History().NotInDefaultBranch(ctx, loop.TaskTrailer)
	var done []loop.Task
	for _, issue := range all {
		isPending := slices.ContainsFunc(earlier.Pending, func(p loop.Pending) bool { return p.Task == issue.ID() })
		closes := func(c repo.LogEntry) bool {
			line := "\n" + loop.Closes(issue.Number) + "\n"
			return strings.Contains(c.Message, line) && git.History().StillHas(ctx, "HEAD", c.ID)
		}
		if !isPending && slices.ContainsFunc(closed, closes) {
			done = append(done, issue.Done())
		}
	}
	return done
}

// restoreImported overwrites the file of an imported list with its trusted copy, because ralph never accepts edits to
// that file. It does nothing for any other list.
func restoreImported(l *store.Loop, files protect.TaskFiles) error {
	if name := files.Goal.List; loop.IsImported(name) {
		return l.Project.WriteImported(name, files.Content(name))
	}
	return nil
}

// refreshIssues brings the tasks that have not begun up to date with their issues, and adds the new ones.
// It returns a sentence about each issue that it leaves out.
func refreshIssues(l *Loop, all []issues.Issue) (leftOut []string, err error) {
	err = l.WithFilesLock(func() error {
		s, before, err := l.trusted.Current()
		if err != nil {
			return err
		}
		history, err := issues.ReadHistory(l.ID, l.Events())
		if err != nil {
			return err
		}
		var list []loop.Task
		list, leftOut = issues.List(all, history.Fixed(s, before.List.Tasks))
		return replaceImported(l, s, before, list)
	})
	return leftOut, err
}

// replaceImported replaces the tasks of the loop's imported list with `list`. It does nothing if a turn has begun since
// the state s was read, because a task must not change once an agent works on it. The caller holds the files lock.
func replaceImported(l *Loop, s loop.State, before protect.TaskFiles, list []loop.Task) (err error) {
	goal, after := before.Goal, before
	// An empty task list is an error unless the goal waits for new tasks. Follow is set on this copy of the goal so
	// that an empty list can be parsed.
	goal.Follow = true
	if after.List, err = tasks.OpenFor(tasks.Files{goal.List: tasks.Import(list)}, goal); err != nil {
		return err
	}
	isSame := bytes.Equal(tasks.Import(after.List.Tasks), tasks.Import(before.List.Tasks))
	if isSame || len(list) == 0 && !before.Goal.Follow {
		return nil
	}
	pins, err := l.trusted.Store(s.Pins, after, before)
	if err != nil {
		return err
	}
	pins.Shown = ""
	now, err := l.Update(func(now loop.State) ([]loop.Event, error) {
		if now.Turns != s.Turns {
			return nil, nil
		}
		return []loop.Event{{Pinned: &pins}}, nil
	})
	if err != nil || now.Pins != pins {
		return err
	}
	if err := restoreImported(l.Loop, after); err != nil {
		return err
	}
	return l.trusted.Record()
}
