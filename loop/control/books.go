package control

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/journal"
	"ralph/loop/tasks"
)

// bookkeeping is the good copy of the files in which a loop keeps its books:
// the task list and the progress file. Changing them is not work.
type bookkeeping struct {
	goal     loop.Goal
	list     *tasks.List
	progress []byte
}

// List returns the good copy of the loop's task list, which is empty if it has none.
func (l *Loop) List(s loop.State) (*tasks.List, error) { return pinnedSince(l, s, l.listAt) }

// pinnedSince reads a good copy as of s or, if that has been replaced and deleted meanwhile, as of now.
func pinnedSince[T any](l *Loop, s loop.State, read func(loop.State) (T, error)) (T, error) {
	for {
		value, err := read(s)
		if !errors.Is(err, fs.ErrNotExist) {
			return value, err
		}
		latest, stateErr := l.State()
		if stateErr != nil || latest.Pins == s.Pins {
			return value, cmp.Or(stateErr, err)
		}
		s = latest
	}
}

func (l *Loop) listAt(s loop.State) (*tasks.List, error) {
	goal := s.Contract.Goal
	return l.list.get(s.Pins.List, func() (*tasks.List, error) {
		if goal.List == "" {
			return &tasks.List{}, nil
		}
		pinned, err := l.journal.Pinned(s.Pins.List)
		if err != nil {
			return nil, err
		}
		files := tasks.Files{}
		for name, file := range pinned {
			files[name] = file.Data
		}
		return tasks.Open(files, goal.List, goal.Group)
	})
}

// books returns the good copies without the progress file, which few callers need.
func (l *Loop) books(s loop.State) (bookkeeping, error) {
	list, err := l.List(s)
	return bookkeeping{goal: s.Contract.Goal, list: list}, err
}

// allBooks returns the good copies with the progress file.
func (l *Loop) allBooks(s loop.State) (bookkeeping, error) {
	books, err := l.books(s)
	if err != nil {
		return books, err
	}
	pinned, err := pinnedSince(l, s, func(s loop.State) (journal.Files, error) { return l.journal.Pinned(s.Pins.Progress) })
	books.progress = pinned[books.goal.Progress].Data
	return books, err
}

// holds reports whether name is one of the books.
func (books bookkeeping) holds(name string) bool {
	_, listed := books.list.Files[name]
	return listed || name == books.goal.Progress
}

// isOwnFile reports whether name is a file that ralph, or a person who steers it, makes in any project.
func isOwnFile(name string) bool {
	return slices.Contains([]string{pauseFile, doneFile, guardrailsFile, ralphDir + "/.gitignore"}, name) ||
		within(name, runsDir) || strings.HasPrefix(path.Base(name), tempPrefix)
}

// names lists the books' files.
func (books bookkeeping) names() []string {
	names := slices.Sorted(maps.Keys(books.list.Files))
	if len(books.progress) > 0 {
		names = append(names, books.goal.Progress)
	}
	return names
}

func (books bookkeeping) content(name string) []byte {
	if name == books.goal.Progress {
		return books.progress
	}
	return books.list.Files[name]
}

// differing lists the files whose content is not what it is in before.
func (books bookkeeping) differing(before bookkeeping) []string {
	return slices.DeleteFunc(books.names(), func(name string) bool { return bytes.Equal(books.content(name), before.content(name)) })
}

// write saves the named files, and reads each back.
func (books bookkeeping) write(root *os.Root, names []string) error {
	for _, name := range names {
		want := books.content(name)
		err := writeData(root, name, want)
		if have, readErr := root.ReadFile(name); err == nil && !bytes.Equal(have, want) {
			err = fmt.Errorf("%s does not read back as it was written: %w", name, cmp.Or(readErr, os.ErrInvalid))
		}
		if err != nil {
			return fmt.Errorf("%w; mend that, then run `ralph resume`", err)
		}
	}
	return nil
}

// pin stores the books, and returns pins with them in place of before.
func (l *Loop) pin(pins loop.Pins, books, before bookkeeping) (loop.Pins, error) {
	var err error
	if books.list != before.list && books.goal.List != "" {
		files := journal.Files{}
		for name, data := range books.list.Files {
			files[name] = journal.File{Data: data, Mode: 0o644}
		}
		if pins.List, err = l.journal.Pin(files); err != nil {
			return pins, err
		}
		l.list.set(pins.List, books.list)
		pins.Counts = loop.Count(books.list.Tasks)
	}
	if !bytes.Equal(books.progress, before.progress) {
		pins.Progress, err = l.journal.Pin(journal.Files{books.goal.Progress: {Data: books.progress, Mode: 0o644}})
	}
	return pins, err
}

// ticked returns the books with tasks marked done.
func (books bookkeeping) ticked(ids []string) (bookkeeping, error) {
	if len(ids) == 0 {
		return books, nil
	}
	list, err := books.list.Mark(loop.Done, ids...)
	if err != nil {
		return books, fmt.Errorf("tick %s: %w", strings.Join(ids, ", "), err)
	}
	books.list = list
	return books, nil
}

// entered returns the books with the iteration's entry in the progress file:
// the agent's own if it appended one in root, else one made from the judgement.
func (books bookkeeping) entered(root *os.Root, j loop.Judgement) bookkeeping {
	if books.goal.Progress == "" || j.Turn.Task == loop.ReviewTask {
		return books
	}
	if have, _ := readFile(root, books.goal.Progress); len(have.Data) > len(books.progress) && bytes.HasPrefix(have.Data, books.progress) {
		books.progress = have.Data
		return books
	}
	entry := slices.Clone(books.progress)
	if len(entry) == 0 {
		entry = []byte("# Progress\n")
	} else if !bytes.HasSuffix(entry, []byte("\n")) {
		entry = append(entry, '\n')
	}
	entry = fmt.Appendf(entry, "\n## %s · iteration %d · %s\n\nOutcome: %s", now().Format("2006-01-02 15:04 MST"),
		j.Turn.Iteration, loop.Headline(j.Turn.Title), strings.ReplaceAll(string(j.Outcome), "_", " "))
	if j.Reason != "" {
		entry = fmt.Appendf(entry, " (%s)", j.Reason)
	}
	if j.Summary != "" {
		// A heading in the agent's words must not pass for another entry.
		entry = fmt.Appendf(entry, "\n%s", strings.ReplaceAll("\n"+j.Summary, "\n## ", "\n#### "))
	}
	books.progress = fmt.Appendln(entry)
	return books
}

// readBooks reads the books as they are in a work tree.
func readBooks(root *os.Root, goal loop.Goal) (bookkeeping, error) {
	books := bookkeeping{goal: goal, list: &tasks.List{}}
	if goal.Progress != "" {
		file, err := readFile(root, goal.Progress)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return books, err
		}
		books.progress = file.Data
	}
	if goal.List == "" {
		return books, nil
	}
	var err error
	books.list, err = tasks.Open(root.FS(), goal.List, goal.Group)
	return books, err
}
