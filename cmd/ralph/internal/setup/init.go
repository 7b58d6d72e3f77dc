// Package setup readies a project for loops (`ralph init` and its wizard), and
// finds out what would keep one from running (`ralph doctor`).
package setup

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"ralph/devcontainer"
	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
	"ralph/loop/gate"
	"ralph/loop/plan"
	"ralph/loop/prompt"
	"ralph/loop/protect"
	"ralph/loop/textfile"
)

// InitOptions say what to set up.
type InitOptions struct {
	// Root is the project's top folder.
	Root   string
	Getenv func(string) string
	// Prompts makes Init copy the prompts of `ralph plan`, `build` and `review` into the project, where the user can
	// edit them. Devcontainer does the same for the definition of ralph's default container.
	Prompts, Devcontainer bool
	// Ask lets a person change the settings, and may be nil. If `existing` is true, Ask is given the settings that the
	// project already has. Otherwise it is given the settings that Init has detected.
	Ask func(settings config.Document, existing bool) (config.Document, error)
}

// Result lists the paths that Init has created, updated or kept. The path of a folder ends in a slash.
type Result struct {
	Created []string `json:"created"`
	Updated []string `json:"updated"`
	Kept    []string `json:"kept"`
	// Notes are for the user to read.
	Notes []string `json:"notes"`
}

const specsDir = "specs"

const newSettings = `# ralph's settings for this project. ralph.local.toml overrides them.
#
#   [agent]   backend, model, fallback; or, for any other agent, command
#   [limits]  iterations, time, costUsd, tokens: a loop ends at the first that runs out
#   [scm]     commit, push, branch, pullRequest
#   [[gate]]  command, hint, failAction: a claim counts only if each gate exits 0
#
`

// Init creates the files and folders for ralph that the project lacks. It changes at most two existing files: it adds
// rules to .gitignore, and writes a person's answers into ralph.toml.
func Init(options InitOptions) (Result, error) {
	root, err := os.OpenRoot(options.Root)
	if err != nil {
		return Result{}, err
	}
	defer root.Close()
	// The lists are empty and not nil, so that they are arrays in JSON.
	empty := Result{Created: []string{}, Updated: []string{}, Kept: []string{}, Notes: []string{}}
	s := &scaffold{InitOptions: options, root: root, Result: empty}
	// The settings file is handled before the other files, because that step may show the wizard. If the user quits the
	// wizard, nothing has been written yet.
	if err := s.settings(); err != nil {
		return s.Result, err
	}
	s.create(specsDir+"/", "")
	s.create(plan.Dir+"/", "")
	s.create(plan.Index, "# Implementation plan\n")
	s.create(plan.Progress, "# Progress\n")
	s.ignore("/"+config.LocalFile, "/.ralph/runs/", "/.ralph-pause", "/.ralph-done",
		"/"+config.CLILocalFile, "/"+protect.ReviewFile)
	if options.Prompts {
		for _, preset := range prompt.Presets() {
			s.create(prompt.FileName(preset), prompt.Embedded(preset))
		}
	}
	if options.Devcontainer {
		s.devcontainer()
	}
	return s.Result, s.err
}

// scaffold holds the state of one call of Init. Its field err is the first error from writing a file.
type scaffold struct {
	InitOptions
	Result
	root *os.Root
	err  error
}

// record appends a file's name to `list`, which is one of the lists in the Result. If err is not nil, it records
// instead that the file could not be written.
func (s *scaffold) record(list *[]string, name string, err error) {
	if err == nil {
		*list = append(*list, name)
		return
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	s.err = cmp.Or(s.err, loop.Problemf("write %s: %v", name, err).Fix("fix that and run `ralph init` again"))
}

// create makes a file that holds `text`, or a folder if `name` ends in a slash. If something with that name exists,
// create leaves it alone and records it as kept.
func (s *scaffold) create(name, text string) {
	var err error
	if dir, ok := strings.CutSuffix(name, "/"); ok {
		err = s.root.Mkdir(dir, 0o755)
	} else {
		err = s.write(name, os.O_EXCL, text)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			// A half-written file is removed. Otherwise the next `ralph init` would mistake it for the user's own file,
			// and keep it.
			_ = s.root.Remove(name)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		s.record(&s.Kept, name, nil)
	} else {
		s.record(&s.Created, name, err)
	}
}

func (s *scaffold) write(name string, mode int, text string) error {
	file, err := s.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|mode, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	closeErr := file.Close()
	return cmp.Or(err, closeErr)
}

// ignore appends each of the given rules to .gitignore, unless the file already has that rule. It creates the file if
// there is none.
func (s *scaffold) ignore(rules ...string) {
	const name = ".gitignore"
	data, err := s.root.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.record(nil, name, err)
		return
	}
	text := textfile.Decode(data)
	for line := range strings.Lines(text) {
		// A leading "!" is trimmed before the comparison, so a rule that the user has negated is treated as present and
		// is not added. The user has decided against that rule.
		pattern := strings.Trim(line, "!/ \t\r\n")
		rules = slices.DeleteFunc(rules, func(rule string) bool { return strings.Trim(rule, "/") == pattern })
	}
	block := "# ralph\n" + strings.Join(rules, "\n") + "\n"
	switch {
	case err != nil:
		s.create(name, block)
		return
	case len(rules) == 0:
		s.record(&s.Kept, name, nil)
		return
	case strings.HasSuffix(text, "\n"):
		block = "\n" + block
	case text != "":
		block = "\n\n" + block
	}
	if strings.Contains(text, "\r\n") {
		block = strings.ReplaceAll(block, "\n", "\r\n")
	}
	err = s.write(name, os.O_APPEND, block)
	s.record(&s.Updated, name, err)
}

func (s *scaffold) devcontainer() {
	written, err := devcontainer.WriteDefault(devcontainer.Options{Project: s.Root})
	s.Created = append(s.Created, written...)
	if errors.Is(err, fs.ErrExist) {
		s.Notes = append(s.Notes, err.Error())
	} else if err != nil {
		s.record(nil, ".devcontainer/", err)
	}
}

func (s *scaffold) exists(name string) bool {
	_, err := s.root.Lstat(name)
	return err == nil
}

func (s *scaffold) settings() error {
	current, err := config.Load(config.Sources{Dir: s.Root, Getenv: s.Getenv})
	if err != nil {
		s.Notes = append(s.Notes, "the settings were left as they are: "+err.Error())
		return nil //nolint:nilerr // The file may be another tool's, and the rest can still be set up.
	}
	if s.exists(config.ProjectFile) {
		return s.editSettings()
	}
	isProjectJSON := func(name string) bool { return filepath.Ext(name) == ".json" && s.exists(name) }
	if i := slices.IndexFunc(current.Files, isProjectJSON); i >= 0 {
		const format = "no %s was written, since it would hide the settings in %s"
		s.Notes = append(s.Notes, fmt.Sprintf(format, config.ProjectFile, current.Files[i]))
		return nil
	}
	doc, err := s.detect(current)
	if err == nil && s.Ask != nil {
		doc, err = s.Ask(doc, false)
	}
	if err != nil {
		return err
	}
	if len(doc.Gates()) == 0 && len(current.Contract.Gates) == 0 {
		const note = "there is no gate, so only a critic can check a claim; add a [[gate]] to "
		s.Notes = append(s.Notes, note+config.ProjectFile)
	}
	s.create(config.ProjectFile, string(doc.Bytes()))
	return nil
}

// detect returns the contents of a new ralph.toml with the gates that ralph detects in the project. If the user has not
// chosen a backend, the file also names the first agent CLI that is installed.
func (s *scaffold) detect(current config.Settings) (config.Document, error) {
	doc, err := config.ParseDocument(s.Root, []byte(newSettings))
	if first, ok := agent.FirstInstalled(); ok && err == nil && current.IsDefault(config.KeyBackend) {
		doc, err = doc.With(config.KeyBackend, first.Name)
	}
	if err != nil {
		return doc, err
	}
	return doc.WithGates(gate.Detect(s.root.FS()))
}

func (s *scaffold) editSettings() error {
	const name = config.ProjectFile
	path, err := filepath.EvalSymlinks(filepath.Join(s.Root, name))
	if s.Ask == nil || err != nil {
		s.record(&s.Kept, name, nil)
		return nil //nolint:nilerr // A link that leads nowhere is still the user's.
	}
	before, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	doc, err := config.ParseDocument(s.Root, before)
	if err != nil {
		return err
	}
	edited, err := s.Ask(doc, true)
	now, _ := os.ReadFile(path)
	switch {
	case err != nil:
		return err
	case bytes.Equal(edited.Bytes(), doc.Bytes()):
		s.record(&s.Kept, name, nil)
	case !bytes.Equal(now, before):
		return loop.Problemf("%s was changed meanwhile, so your answers were not saved", name).
			Fix("run `ralph init` again")
	default:
		err := maybe.WriteFile(path, edited.Bytes(), 0o644)
		s.record(&s.Updated, name, err)
	}
	return nil
}
