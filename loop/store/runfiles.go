package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/secret"
)

// The files that ralph keeps in a project.
const (
	RalphDir       = ".ralph"
	RunsDir        = ".ralph/runs"
	GuardrailsFile = ".ralph/guardrails.md"
	PauseFile      = ".ralph-pause"
	DoneFile       = ".ralph-done"
	RulesDir       = ".ralph-rules"
)

const (
	// MaxRunFile is the size limit of one log.
	MaxRunFile = 256 << 20
	// maxRunFiles is the size limit of all the turn logs of a project together.
	maxRunFiles = 1 << 30
)

// IsOwnFile reports whether the path `name` is one of ralph's own files in a project, or a file that a person makes to
// pause or stop a loop.
func IsOwnFile(name string) bool {
	return slices.Contains([]string{GuardrailsFile, RalphDir + "/.gitignore"}, name) ||
		strings.HasSuffix("/"+name, "/"+PauseFile) || strings.HasSuffix("/"+name, "/"+DoneFile) ||
		folder.Within(name, RunsDir) || strings.Contains("/"+name, "/"+folder.TempPrefix)
}

// These are the names of the log files, in the loop's folder in .ralph/runs, that show what the loop is doing now.
const (
	// ActivityLog holds what ralph's runner shows on the screen.
	ActivityLog = "activity.log"
	// SandboxLog holds the output of pulling and building images, and of the container's lifecycle commands.
	SandboxLog = "sandbox.log"
)

// RunFiles are a loop's files for people and agents, in .ralph/runs. Losing them never harms the loop.
type RunFiles struct {
	project *Project
	id      string
	// fallback is the folder, inside the state folder, that holds the loop's prompts and logs if the project cannot be
	// written to.
	fallback string
	dir      atomic.Pointer[os.Root]
	// written counts the bytes that this process has logged since it last deleted old logs.
	written atomic.Int64
}

// openOwnDir opens one of ralph's folders in the project, and creates the folder if it is missing.
// It follows no symbolic link, because an agent may have planted the link.
func (p *Project) openOwnDir(name string) (*os.Root, error) {
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return nil, err
	}
	for depth, part := range strings.Split(name, "/") {
		parent := root
		if info, statErr := parent.Lstat(part); statErr != nil {
			_ = parent.Mkdir(part, 0o755)
		} else if !info.IsDir() {
			_ = parent.Close()
			return nil, loop.Problemf("%s is not a folder", name).Fix("remove what is in its way")
		}
		root, err = parent.OpenRoot(part)
		_ = parent.Close()
		if err != nil {
			return nil, err
		}
		// .ralph and .ralph/runs each get a .gitignore, so that the project's own rules need no change.
		ignores := []string{"/.gitignore\n/guardrails.md\n", "*\n"}
		if depth < len(ignores) {
			if info, err := root.Lstat(".gitignore"); err != nil || info.Size() == 0 {
				_ = root.WriteFile(".gitignore", []byte(ignores[depth]), 0o644)
			}
		}
	}
	return root, nil
}

// WriteImported writes a task list that ralph has made from issues or a pull request. Git ignores the file.
func (p *Project) WriteImported(name string, data []byte) error {
	runs, err := p.openOwnDir(RunsDir)
	if err != nil {
		return err
	}
	_ = runs.Close()
	return p.Files().WriteData(name, data)
}

// Dir opens the loop's folder in .ralph/runs, and creates the folder if it is missing. If that fails, Dir opens a
// folder inside the state folder instead.
func (r *RunFiles) Dir() (*os.Root, error) {
	if root := r.dir.Load(); root != nil {
		opened, _ := root.Stat(".")
		if named, _ := os.Lstat(root.Name()); os.SameFile(opened, named) {
			return root.OpenRoot(".")
		}
	}
	if root, err := r.project.openOwnDir(path.Join(RunsDir, r.id)); err == nil {
		r.dir.Store(root)
		return root.OpenRoot(".")
	}
	if err := os.Mkdir(r.fallback, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.OpenRoot(r.fallback)
}

// Path returns the full path of the file called name in the loop's folder in .ralph/runs.
func (r *RunFiles) Path(name string) string {
	return filepath.Join(r.project.Root, RunsDir, r.id, name)
}

// Open opens a file in the loop's folder in .ralph/runs for reading.
func (r *RunFiles) Open(name string) (*os.File, error) { return r.open(name, os.O_RDONLY) }

func (r *RunFiles) open(name string, flag int) (*os.File, error) {
	root, err := r.Dir()
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	info, err := root.Lstat(name)
	switch {
	case err != nil:
	case flag != os.O_RDONLY && (!info.Mode().IsRegular() || info.Size() > MaxRunFile):
		_ = root.RemoveAll(name)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return root.OpenFile(name, flag, 0o600)
}

// Appender returns a writer that appends to the file `name` in the loop's folder in .ralph/runs. The writer masks
// secrets and never fails. It starts a new file if the old file was deleted or has passed its size limit.
func (r *RunFiles) Appender(name string) io.Writer {
	return &maskedLog{project: r.project, out: appender{r, name}}
}

type appender struct {
	runs *RunFiles
	name string
}

func (a appender) Write(data []byte) (int, error) {
	if file, err := a.runs.open(a.name, os.O_WRONLY|os.O_CREATE|os.O_APPEND); err == nil {
		_, _ = file.Write(data)
		_ = file.Close()
	}
	return len(data), nil
}

// TurnLog is a log file of one turn, in which secrets are masked. The first write creates the file.
// Write errors are ignored, because a loop does not depend on its logs.
type TurnLog struct {
	runs   *RunFiles
	name   string
	masker *secret.Writer
	file   *os.File
	size   int64
}

// TurnLog returns the log file called `name` of the turn whose number is `seq`.
func (r *RunFiles) TurnLog(seq int, name string) *TurnLog {
	t := &TurnLog{runs: r, name: fmt.Sprintf("%04d-%s", seq, name)}
	t.masker = r.project.Secrets().NewWriter(turnFile{t})
	return t
}

func (t *TurnLog) Write(data []byte) (int, error) { return t.masker.Write(data) }

// turnFile is the writer that puts a [TurnLog]'s text into its file, after the secrets have been masked.
type turnFile struct{ *TurnLog }

func (t turnFile) Write(data []byte) (int, error) {
	if t.size == 0 && len(data) > 0 {
		t.file, _ = t.runs.open(t.name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	}
	if t.file != nil && t.size < MaxRunFile {
		_, _ = t.file.Write(data[:min(int64(len(data)), MaxRunFile-t.size)])
	}
	t.size += int64(len(data))
	return len(data), nil
}

// Name returns the name of the log's file in the loop's folder in .ralph/runs.
func (t *TurnLog) Name() string { return t.name }

// Close finishes the log. It returns the file's path, or "" if no file was written.
func (t *TurnLog) Close() string {
	_ = t.masker.Flush() // Writing to a turnFile never fails.
	if t.file == nil {
		return ""
	}
	_ = t.file.Close()
	if t.runs.written.Add(min(t.size, MaxRunFile)) > maxRunFiles/8 {
		t.runs.written.Store(0)
		t.runs.project.PruneLogs()
	}
	return filepath.Clean(t.file.Name())
}

// SaveText writes `text` as the whole content of the log file called `name` of the turn whose number is `seq`. It
// returns the file's path, or "" if no file was written.
func (r *RunFiles) SaveText(seq int, name, text string) string {
	log := r.TurnLog(seq, name)
	_, _ = io.WriteString(log, text)
	return log.Close()
}

// PruneLogs deletes the oldest turn logs until the project's turn logs together are within their size limit.
func (p *Project) PruneLogs() {
	root, err := p.openOwnDir(RunsDir)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	type log struct {
		name string
		fs.FileInfo
	}
	var logs []log
	names, _ := fs.Glob(root.FS(), "*/*")
	for _, name := range names {
		// Only the logs of turns may be deleted. They are recognised by their file names, which start with a digit.
		info, err := root.Lstat(name)
		if err == nil && info.Mode().IsRegular() && unicode.IsDigit(rune(info.Name()[0])) {
			logs = append(logs, log{name, info})
		}
	}
	slices.SortFunc(logs, func(a, b log) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, log := range logs {
		total += log.Size()
		if total > maxRunFiles {
			_ = root.Remove(log.name)
		}
	}
}

// Quarantine moves the file, link or folder at the path `name` out of a work tree, and into the folder of rejected
// edits in .ralph/runs. It returns the new path, or "" if there was nothing to move.
func (r *RunFiles) Quarantine(tree folder.Folder, name string) (string, error) {
	if !tree.Has(name) {
		return "", nil
	}
	root, err := r.Dir()
	if err != nil {
		return "", fmt.Errorf("save the edit to %s: %w", name, err)
	}
	defer func() { _ = root.Close() }()
	// The suffix ".rejected" keeps test runners from picking up a saved test file.
	saved := path.Join("rejected", Now().Format("20060102-150405.000"), name+".rejected")
	if err := moveInto(root, saved, tree, name); err != nil {
		return "", fmt.Errorf("save the edit to %s: %w", name, err)
	}
	return r.project.Shown(filepath.Join(root.Name(), saved)), nil
}

// moveInto moves the file `name` in the folder `tree` to the path `saved` in the folder `root`. A symbolic link becomes
// a plain file that holds the path to which the link pointed.
func moveInto(root *os.Root, saved string, tree folder.Folder, name string) error {
	if err := root.MkdirAll(path.Dir(saved), 0o755); err != nil {
		return err
	}
	file, err := tree.Read(name)
	if err != nil {
		return filecopy.Move(tree.Path(name), filepath.Join(root.Name(), saved))
	}
	if err := root.WriteFile(saved, file.Data, 0o600); err != nil {
		return err
	}
	return tree.Remove(name)
}
