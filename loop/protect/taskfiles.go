package protect

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/store"
	"ralph/loop/tasks"
)

// TaskFiles holds a loop's task list and progress file as they are at one moment. Edits to these files are not treated
// as an agent's work.
type TaskFiles struct {
	Goal loop.Goal
	// List is the task list. If the loop has no list, it is empty but not nil.
	List     *tasks.List
	Progress []byte
}

// ReadTaskFiles reads the task files as they are in a work tree.
func ReadTaskFiles(tree folder.Folder, goal loop.Goal) (TaskFiles, error) {
	f := TaskFiles{Goal: goal, List: &tasks.List{}}
	if goal.Progress != "" {
		file, err := tree.Read(goal.Progress)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return f, err
		}
		f.Progress = file.Data
	}
	if goal.List == "" {
		return f, nil
	}
	var err error
	f.List, err = tasks.OpenFor(tree, goal)
	return f, err
}

// Holds reports whether name is a file of the task list, or the progress file.
func (f TaskFiles) Holds(name string) bool {
	_, listed := f.List.Files[name]
	return listed || name == f.Goal.Progress
}

// ListNames lists the files of the task list.
func (f TaskFiles) ListNames() []string { return slices.Sorted(maps.Keys(f.List.Files)) }

// Names lists the files of the task list, and also the progress file unless that is empty.
func (f TaskFiles) Names() []string {
	if len(f.Progress) > 0 {
		return append(f.ListNames(), f.Goal.Progress)
	}
	return f.ListNames()
}

// Content returns the content of the task file at the path `name`.
func (f TaskFiles) Content(name string) []byte {
	if name == f.Goal.Progress {
		return f.Progress
	}
	return f.List.Files[name]
}

// Differing lists the task files whose content in f differs from their content in `before`.
func (f TaskFiles) Differing(before TaskFiles) []string {
	return slices.DeleteFunc(f.Names(), func(name string) bool {
		return bytes.Equal(f.Content(name), before.Content(name))
	})
}

// Write writes the task files listed in `names` into the folder `tree`. It reads each file back to check that it was
// written correctly.
func (f TaskFiles) Write(tree folder.Folder, names []string) error {
	for _, name := range names {
		want := f.Content(name)
		if err := tree.WriteData(name, want); err != nil {
			return err
		}
		have, err := tree.Read(name)
		if !bytes.Equal(have.Data, want) {
			return fmt.Errorf("%s does not read back as it was written: %w", name, cmp.Or(err, fs.ErrInvalid))
		}
	}
	return nil
}

// Marked returns those of the given ids whose tasks have the given mark.
func (f TaskFiles) Marked(mark loop.Mark, ids []string) []string {
	wanted := make(map[string]bool, len(ids))
	for _, id := range ids {
		wanted[id] = true
	}
	var found []string
	for _, task := range f.List.Tasks {
		if task.Mark == mark && wanted[task.ID] {
			found = append(found, task.ID)
		}
	}
	return found
}

// Remarked returns a copy of the task files with some marks changed. Each of the given tasks that has the mark `from`
// gets the mark `to`.
func (f TaskFiles) Remarked(from, to loop.Mark, ids []string) (TaskFiles, error) {
	ids = f.Marked(from, ids)
	if len(ids) == 0 {
		return f, nil
	}
	list, err := f.List.Mark(to, ids...)
	if err != nil {
		return f, loop.Errorf("mark %s as %s: %v", strings.Join(ids, ", "), to, err)
	}
	f.List = list
	return f, nil
}

// WithEntry returns the task files with an entry for one iteration added to the progress file. If the agent has
// appended an entry in its workspace, that entry is used. Otherwise WithEntry writes one from the judgement.
func (f TaskFiles) WithEntry(workspace folder.Folder, j loop.Judgement) TaskFiles {
	if f.Goal.Progress == "" || j.Turn.Task == loop.ReviewTask {
		return f
	}
	have, _ := workspace.Read(f.Goal.Progress)
	if len(have.Data) > len(f.Progress) && bytes.HasPrefix(have.Data, f.Progress) {
		f.Progress = have.Data
		return f
	}
	entry := slices.Clone(f.Progress)
	if len(entry) == 0 {
		entry = []byte("# Progress\n")
	} else if !bytes.HasSuffix(entry, []byte("\n")) {
		entry = append(entry, '\n')
	}
	entry = fmt.Appendf(entry, "\n## %s · iteration %d · %s\n\nOutcome: %s",
		store.Now().Format("2006-01-02 15:04 MST"), j.Turn.Iteration,
		loop.Headline(j.Turn.Title), strings.ReplaceAll(string(j.Outcome), "_", " "))
	if j.Reason != "" {
		entry = fmt.Appendf(entry, " (%s)", j.Reason)
	}
	if j.Summary != "" {
		// Headings in the agent's summary are demoted, so that they do not look like the start of another entry.
		entry = fmt.Appendf(entry, "\n%s", strings.ReplaceAll("\n"+j.Summary, "\n## ", "\n#### "))
	}
	f.Progress = fmt.Appendln(entry)
	return f
}
