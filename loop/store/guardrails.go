package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/guardrail"
)

// Guardrails are a project's lessons. They are in .ralph/guardrails.md, where people edit them. ralph also keeps a copy
// in the state folder, and restores the file from that copy if it is deleted.
type Guardrails struct{ project *Project }

// Guardrails returns the project's lessons.
func (p *Project) Guardrails() Guardrails { return Guardrails{p} }

func (g Guardrails) copyPath() string { return filepath.Join(g.project.dir, "guardrails.md") }

// text returns the text of the project's guardrails file. If that file was deleted, text restores it from the copy in
// the state folder. Otherwise it updates the copy from the file.
func (g Guardrails) text() (string, error) {
	kept, _ := os.ReadFile(g.copyPath())
	text, err := g.project.Files().Text(GuardrailsFile, guardrail.MaxFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if len(kept) > 0 {
			_ = g.writeToProject(kept)
		}
		return string(kept), nil
	case err != nil:
		return "", loop.Problemf("%v", err).Fix("correct or delete %s", GuardrailsFile)
	case text != string(kept) && folder.Exists(g.project.dir):
		_ = writeDurably(g.copyPath(), []byte(text))
	}
	return text, nil
}

func (g Guardrails) writeToProject(text []byte) error {
	dir, err := g.project.openOwnDir(RalphDir)
	if err != nil {
		return err
	}
	_ = dir.Close()
	return g.project.Files().WriteData(GuardrailsFile, text)
}

// All returns the lessons in the goal's own guardrails file, if it has one, and then the project's lessons, oldest
// first.
func (g Guardrails) All(goal loop.Goal) ([]loop.Guardrail, error) {
	var all []loop.Guardrail
	if goal.Guardrails != "" {
		beside, _ := g.project.Files().Text(goal.Guardrails, guardrail.MaxFile)
		all = guardrail.Parse(beside)
	}
	text, err := g.text()
	return guardrail.Distinct(append(all, guardrail.Parse(text)...)), err
}

// Add records a lesson for every later iteration and loop. It returns false if the lesson was known.
func (g Guardrails) Add(lesson loop.Guardrail) (added bool, err error) {
	if err := g.project.MakeDir(); err != nil {
		return false, err
	}
	lesson = Masked(g.project, lesson)
	err = g.change(func(text string) (string, error) {
		text, added, err = guardrail.Add(text, lesson)
		return text, err
	})
	return added && err == nil, err
}

// Remove deletes, from the project's guardrails file, the guardrails for which the function `matches` returns true.
func (g Guardrails) Remove(matches func(loop.Guardrail) bool) error {
	if text, _ := g.text(); !slices.ContainsFunc(guardrail.Parse(text), matches) {
		return nil
	}
	return g.change(func(text string) (string, error) { return guardrail.Remove(text, matches), nil })
}

func (g Guardrails) change(edit func(text string) (string, error)) error {
	return Lock(filepath.Join(g.project.dir, "guardrails.lock")).Hold(func() error {
		before, err := g.text()
		if err != nil {
			return err
		}
		after, err := edit(before)
		if err != nil || after == before {
			return err
		}
		if err := writeDurably(g.copyPath(), []byte(after)); err != nil {
			return err
		}
		return g.writeToProject([]byte(after))
	})
}
