package control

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
)

// The files that ralph keeps in a project.
const (
	ralphDir       = ".ralph"
	runsDir        = ".ralph/runs"
	guardrailsFile = ".ralph/guardrails.md"
	pauseFile      = ".ralph-pause"
	doneFile       = ".ralph-done"
	rulesDir       = ".ralph-rules"
)

const (
	// maxRunFile is the size limit of one log, and maxRunFiles that of all the turns' logs of a project.
	maxRunFile  = 256 << 20
	maxRunFiles = 1 << 30
)

// runFiles is what a process remembers of a loop's run folder.
type runFiles struct {
	dir atomic.Pointer[os.Root]
	// written is how much it has logged since it last made room.
	written atomic.Int64
}

// ownDir opens one of ralph's folders in the project, creating it if need be.
// It follows no symbolic link, because an agent may have planted it.
func (p *Project) ownDir(name string) (*os.Root, error) {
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
			return nil, fmt.Errorf("%s is not a folder; remove what is in its way", name)
		}
		root, err = parent.OpenRoot(part)
		_ = parent.Close()
		if err != nil {
			return nil, err
		}
		// The folders ignore themselves, so that the project's own rules need no change.
		if ignores := []string{"/.gitignore\n/guardrails.md\n", "*\n"}; depth < len(ignores) {
			if info, err := root.Lstat(".gitignore"); err != nil || info.Size() == 0 {
				_ = root.WriteFile(".gitignore", []byte(ignores[depth]), 0o644)
			}
		}
	}
	return root, nil
}

// runDir opens the folder of the loop's files for people and agents. Where the
// project cannot hold it, the state directory does.
func (l *Loop) runDir() (*os.Root, error) {
	if root := l.runs.dir.Load(); root != nil {
		opened, _ := root.Stat(".")
		if named, _ := os.Lstat(root.Name()); os.SameFile(opened, named) {
			return root.OpenRoot(".")
		}
	}
	if root, err := l.project.ownDir(path.Join(runsDir, l.ID)); err == nil {
		l.runs.dir.Store(root)
		return root.OpenRoot(".")
	}
	dir := filepath.Join(l.dir, "files")
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.OpenRoot(dir)
}

// RunPath is where the run file with that name is.
func (l *Loop) RunPath(name string) string {
	return filepath.Join(l.project.Root, runsDir, l.ID, name)
}

// OpenRunFile opens a run file for reading.
func (l *Loop) OpenRunFile(name string) (*os.File, error) { return l.openRunFile(name, os.O_RDONLY) }

func (l *Loop) openRunFile(name string, flag int) (*os.File, error) {
	root, err := l.runDir()
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	info, err := root.Lstat(name)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxRunFile) && flag != os.O_RDONLY {
		_ = root.RemoveAll(name)
	} else if err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return root.OpenFile(name, flag, 0o600)
}

// Appender returns a writer to the end of a run file. It makes the file anew if
// that was deleted or is past its size limit, and it never fails.
func (l *Loop) Appender(name string) io.Writer { return appender{l, name} }

type appender struct {
	loop *Loop
	name string
}

func (a appender) Write(data []byte) (int, error) {
	if file, err := a.loop.openRunFile(a.name, os.O_WRONLY|os.O_CREATE|os.O_APPEND); err == nil {
		_, _ = file.Write(data)
		_ = file.Close()
	}
	return len(data), nil
}

// turnLog is a run file of one turn. It exists once something is written, and losing it harms nothing.
type turnLog struct {
	loop *Loop
	name string
	file *os.File
	size int64
}

func (l *Loop) turnLog(seq int, name string) *turnLog {
	return &turnLog{loop: l, name: fmt.Sprintf("%04d-%s", seq, name)}
}

func (t *turnLog) Write(data []byte) (int, error) {
	if t.size == 0 && len(data) > 0 {
		t.file, _ = t.loop.openRunFile(t.name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	}
	if t.file != nil && t.size < maxRunFile {
		_, _ = t.file.Write(data[:min(int64(len(data)), maxRunFile-t.size)])
	}
	t.size += int64(len(data))
	return len(data), nil
}

// close returns the file's path, or "" if there is no file.
func (t *turnLog) close() string {
	if t.file == nil {
		return ""
	}
	_ = t.file.Close()
	if t.loop.runs.written.Add(min(t.size, maxRunFile)) > maxRunFiles/8 {
		t.loop.runs.written.Store(0)
		t.loop.project.pruneLogs()
	}
	return filepath.Clean(t.file.Name())
}

// saveText writes a turn's run file whole, and returns its path.
func (l *Loop) saveText(seq int, name, text string) string {
	log := l.turnLog(seq, name)
	_, _ = io.WriteString(log, text)
	return log.close()
}

// pruneLogs deletes the oldest logs of turns until those of the project are under their cap.
func (p *Project) pruneLogs() {
	root, err := p.ownDir(runsDir)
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
		if info, err := root.Lstat(name); err == nil && info.Mode().IsRegular() && unicode.IsDigit(rune(info.Name()[0])) {
			logs = append(logs, log{name, info})
		}
	}
	slices.SortFunc(logs, func(a, b log) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, log := range logs {
		if total += log.Size(); total > maxRunFiles {
			_ = root.Remove(log.name)
		}
	}
}

// setAway moves the file at name, whatever it is, out of a work tree and into
// the run's folder of rejected edits. It returns where it went.
func (l *Loop) setAway(tree *os.Root, name string) (string, error) {
	if _, err := tree.Lstat(name); err != nil {
		return "", nil // the edit was a deletion
	}
	root, err := l.runDir()
	if err != nil {
		return "", fmt.Errorf("save the edit to %s: %w", name, err)
	}
	defer func() { _ = root.Close() }()
	// The suffix keeps a test runner from taking a saved test for one of the project's.
	saved := path.Join("rejected", now().Format("20060102-150405.000"), name+".rejected")
	if err := root.MkdirAll(path.Dir(saved), 0o755); err != nil {
		return "", fmt.Errorf("save the edit to %s: %w", name, err)
	}
	if file, readErr := readFile(tree, name); readErr == nil {
		err = root.WriteFile(saved, file.Data, 0o600)
		if err == nil {
			err = tree.Remove(name)
		}
	} else {
		err = os.Rename(filepath.Join(tree.Name(), name), filepath.Join(root.Name(), saved))
	}
	if err != nil {
		return "", fmt.Errorf("save the edit to %s: %w", name, err)
	}
	return l.project.shown(filepath.Join(root.Name(), saved)), nil
}

// shown is a path as a person in the project's root would type it.
func (p *Project) shown(file string) string {
	return strings.TrimPrefix(file, p.Root+string(filepath.Separator))
}
