package plan

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"ralph/loop"
	"ralph/loop/tasks"
	"ralph/loop/textfile"
)

// These limits keep a task small enough for one iteration.
const (
	maxWords = 150
	maxSteps = 8
)

// ExampleLine is an example of a task's line in the plan's index file. Example is the task file that this line links
// to.
const (
	ExampleLine = "- [ ] **Cap the fine** — no fine exceeds the price of the book. " +
		"→ [002-cap-fine.md](plan/002-cap-fine.md)"
	Example = `# Cap the fine

**Status:** pending
**Spec:** [specs/fines.md](../specs/fines.md)
**Depends on:** 001
**Verify:** ` + "`go test ./fines/`" + `

## Scope

Limit each fine to the price of the book. Waivers are another task.

## Files

- ` + "`fines/fine.go`" + `
- ` + "`fines/fine_test.go`" + `

## Steps

1. Add tests for a fine above the price, and for a book with no price.
2. Pass the price to Fine and return the lower amount.

## Done when

- A book priced 12 and 400 days late is fined 12.
- A book with no price is fined in full.

## Completion notes
`
)

// These are the labels of the parts that every task file must have.
const (
	partSpec     = "Spec"
	partScope    = "Scope"
	partFiles    = "Files"
	partSteps    = "Steps"
	partDoneWhen = "Done when"
	partNotes    = "Completion notes"
)

// Lint returns the problems in a plan, each as one sentence that also says how to fix it. The parameter `before` is
// what [TaskFiles] returned before the planning began. For a task that is done or skipped, Lint checks only that its
// file exists and has a number of its own.
func Lint(fsys fs.FS, list *tasks.List, before []string) []string {
	var findings []string
	files := list.TaskFiles()
	var listed []string
	for _, task := range list.Tasks {
		file := files[task.ID]
		text, exists := list.Files[file]
		switch unfinished := task.Mark == loop.Open || task.Mark == loop.Blocked; {
		case file == "" && unfinished:
			findings = append(findings, fmt.Sprintf(
				"%s: %q links to no task file: end its line with → [NNN-slug.md](%s/NNN-slug.md)",
				Index, loop.Headline(task.Title), Dir))
		case file == "":
			continue
		case !exists:
			findings = append(findings,
				fmt.Sprintf("%s links to %s, which does not exist: write it or correct the link", Index, file))
		case unfinished:
			findings = append(findings, lintFile(fsys, file, textfile.Decode(text))...)
		}
		listed = append(listed, file)
	}
	return append(findings, lintNumbers(listed, TaskFiles(fsys), before)...)
}

func lintFile(fsys fs.FS, file, text string) []string {
	var findings []string
	report := func(format string, args ...any) {
		findings = append(findings, file+" "+fmt.Sprintf(format, args...))
	}
	required := []string{partSpec, partScope, partFiles, partSteps, partDoneWhen, partNotes}
	labels := slices.Concat([]string{"", "Status", "Depends on", "Verify"}, required)
	parts := tasks.Parts(text, labels[1:]...)

	words := 0
	for _, label := range labels {
		part, found := parts[label]
		switch {
		case !found && slices.Contains(required, label):
			report("has no %q: add it", label)
		case label == partNotes:
			continue
		case part.Text == "" && part.Code == 0 && slices.Contains(required, label):
			report("has nothing under %q: fill it in", label)
		}
		words += part.Code + countWords(part.Text)
		for _, link := range deadLinks(fsys, file, part.Text) {
			report("links to %s, which does not exist: correct the link", loop.Headline(link))
		}
	}

	if words > maxWords {
		report("has %d words, and %d is the most: shorten it or split the task", words, maxWords)
	}
	if steps := parts[partSteps].Items; steps > maxSteps {
		report("has %d steps, and %d is the most: split the task", steps, maxSteps)
	}
	return findings
}

func countWords(text string) (n int) {
	for word := range strings.FieldsSeq(text) {
		if strings.ContainsFunc(word, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
			n++
		}
	}
	return n
}

// deadLinks returns the targets of the Markdown links in `text` that do not exist. The parameter `file` is the path of
// the file that holds the text. A target may be relative to that file's folder or to the project's root.
func deadLinks(fsys fs.FS, file, text string) []string {
	exists := func(name string) bool {
		_, err := fs.Stat(fsys, name)
		return err == nil
	}
	var dead []string
	for i, prose := range strings.Split(text, "`") {
		if i%2 == 1 { // This part is code, in which handlers[i](w) is not a link.
			continue
		}
		for _, rest := range strings.Split(prose, "](")[1:] {
			target, _, _ := strings.Cut(rest, ")")
			target, _, _ = strings.Cut(target, ` "`)
			link, err := url.Parse(strings.Trim(target, "<> "))
			if err != nil || link.Scheme != "" || link.Path == "" {
				continue
			}
			if !exists(path.Join(path.Dir(file), link.Path)) && !exists(path.Join(".", link.Path)) {
				dead = append(dead, link.Path)
			}
		}
	}
	return dead
}

// lintNumbers checks that each new task file is in the plan's index, and has a number that no other file has or has
// had. `listed` holds the files that the index links to, `present` holds the task files that exist now, and `before`
// holds those that existed before planning.
func lintNumbers(listed, present, before []string) []string {
	owners := map[string]string{}
	old, linked := map[string]bool{}, map[string]bool{}
	for _, file := range before {
		number, _ := tasks.Number(file)
		owners[number] = file
		old[file] = true
	}

	var findings []string
	for _, file := range listed {
		linked[file] = true
		number, ok := tasks.Number(file)
		if !ok || old[file] {
			continue
		}
		if owner := owners[number]; owner != "" {
			findings = append(findings,
				fmt.Sprintf("%s reuses the number of %s: give it one above all the others", file, owner))
		} else {
			owners[number] = file
		}
	}
	for _, file := range present {
		if !linked[file] && !old[file] {
			findings = append(findings, fmt.Sprintf("%s is not in %s: add a line for it, or delete it", file, Index))
		}
	}
	return findings
}
