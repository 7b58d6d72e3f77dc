package control

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"ralph/loop"
	"ralph/loop/guardrail"
)

// A project's guardrails are in .ralph/guardrails.md, where people edit them,
// and in a copy in the state directory, from which a deleted file comes back.
func (p *Project) guardrailsCopy() string { return filepath.Join(p.dir, "guardrails.md") }

// guardrailsText returns the project's file of guardrails, and brings its two copies into step.
func (p *Project) guardrailsText(root *os.Root) (string, error) {
	kept, _ := os.ReadFile(p.guardrailsCopy())
	text, err := readText(root, guardrailsFile, guardrail.MaxFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if len(kept) > 0 {
			_ = p.showGuardrails(kept)
		}
		return string(kept), nil
	case err != nil:
		return "", fmt.Errorf("%w; mend or delete %s", err, guardrailsFile)
	case text != string(kept) && exists(p.dir):
		_ = writeWhole(p.guardrailsCopy(), []byte(text))
	}
	return text, nil
}

func (p *Project) showGuardrails(text []byte) error {
	dir, err := p.ownDir(ralphDir)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	return writeData(dir, path.Base(guardrailsFile), text)
}

// Guardrails returns the project's lessons, oldest first, after those beside the latest loop's list.
func (p *Project) Guardrails() ([]loop.Guardrail, error) {
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	s, _ := p.Status() // lessons outlast a damaged journal
	return p.guardrails(root, s.Contract.Goal)
}

func (p *Project) guardrails(root *os.Root, goal loop.Goal) ([]loop.Guardrail, error) {
	var all []loop.Guardrail
	if goal.Guardrails != "" {
		beside, _ := readText(root, goal.Guardrails, guardrail.MaxFile)
		all = guardrail.Parse(beside)
	}
	text, err := p.guardrailsText(root)
	return guardrail.Distinct(append(all, guardrail.Parse(text)...)), err
}

// Learn records a guardrail for this loop and all later ones. It returns false if the lesson was known.
func (p *Project) Learn(g loop.Guardrail) (bool, error) {
	g = guardrail.Tidy(g)
	s, _ := p.Status()
	if g.AddedAfter == "" && s.Status.Live() {
		g.AddedAfter = fmt.Sprintf("iteration %d of loop %s", s.Iteration, s.ID)
	}
	added, err := p.Remember(g)
	if l, loopErr := p.Loop(); added && loopErr == nil && s.Status.Live() {
		_, err = l.record(loop.Event{Learned: &g})
	}
	return added, err
}

// Remember is Learn without the event in the journal.
func (p *Project) Remember(g loop.Guardrail) (added bool, err error) {
	root, err := os.OpenRoot(p.Root)
	if err := cmp.Or(err, p.MakeDir()); err != nil {
		return false, err
	}
	defer func() { _ = root.Close() }()
	err = locked(filepath.Join(p.dir, "guardrails.lock"), func() error {
		text, err := p.guardrailsText(root)
		if err != nil {
			return err
		}
		if text, added, err = guardrail.Add(text, g); err != nil || !added {
			return err
		}
		return cmp.Or(p.showGuardrails([]byte(text)), writeWhole(p.guardrailsCopy(), []byte(text)))
	})
	return added && err == nil, err
}
