package control

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ralph/loop/journal"
)

// maxPinned is the size limit of the files that ralph keeps a good copy of, each and together.
const maxPinned = 64 << 20

func accountHome() (string, error) {
	account, err := user.Current()
	if err != nil {
		return "", err
	}
	return account.HomeDir, nil
}

// writeWhole replaces a file of the state directory, durably.
func writeWhole(name string, data []byte) error { return maybe.WriteFile(name, data, 0o600) }

// ReadText reads text as an editor may have saved it, and refuses more than limit bytes.
func ReadText(r io.Reader, limit int64) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), limit+1))
	if err == nil && int64(len(data)) > limit {
		return "", fmt.Errorf("it is over the limit of %d KiB", limit>>10)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}

// readText is ReadText for a regular file of the project.
func readText(root *os.Root, name string, limit int64) (string, error) {
	if info, err := root.Stat(name); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", name)
	}
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := ReadText(file, limit)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", name, err)
	}
	return text, nil
}

// readFile returns a regular file or a symbolic link exactly as it is.
func readFile(root *os.Root, name string) (journal.File, error) {
	info, err := root.Lstat(name)
	switch {
	case err != nil:
		return journal.File{}, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := root.Readlink(name)
		return journal.File{Data: []byte(target), Mode: info.Mode()}, err
	case !info.Mode().IsRegular():
		return journal.File{}, fmt.Errorf("%s is not a regular file", name)
	case info.Size() > maxPinned:
		return journal.File{}, fmt.Errorf("%s is over the limit of %d MiB", name, maxPinned>>20)
	}
	data, err := root.ReadFile(name)
	return journal.File{Data: data, Mode: info.Mode()}, err
}

// holds reports whether the file at name has want's content, kind and execute bit.
func holds(root *os.Root, name string, want journal.File) bool {
	const significant = fs.ModeSymlink | 0o100
	have, err := readFile(root, name)
	return err == nil && have.Mode&significant == want.Mode&significant && bytes.Equal(have.Data, want.Data)
}

// writeFile puts file at name in one step, so that no reader sees a part of it.
func writeFile(root *os.Root, name string, file journal.File) error {
	temp := path.Join(path.Dir(name), tempPrefix+path.Base(name))
	_ = root.Remove(temp)
	err := root.MkdirAll(path.Dir(name), 0o755)
	switch {
	case err != nil:
	case file.Mode&fs.ModeSymlink != 0:
		err = root.Symlink(string(file.Data), temp)
	default:
		err = errors.Join(root.WriteFile(temp, file.Data, 0o600), root.Chmod(temp, file.Mode.Perm()))
	}
	if err == nil {
		err = root.Rename(temp, name)
	}
	if err != nil {
		_ = root.Remove(temp)
		return fmt.Errorf("write %s: %w", filepath.Join(root.Name(), name), err)
	}
	return nil
}

// tempPrefix starts the name of a file that writeFile has not finished.
const tempPrefix = ".ralph-new-"

// writeData is writeFile for a file that keeps its permissions. It skips a write that would change nothing.
func writeData(root *os.Root, name string, data []byte) error {
	have, err := readFile(root, name)
	if err != nil || !have.Mode.IsRegular() {
		have.Mode = 0o644
	} else if bytes.Equal(have.Data, data) {
		return nil
	}
	return writeFile(root, name, journal.File{Data: data, Mode: have.Mode})
}

// within reports whether name is dir or lies in it.
func within(name, dir string) bool {
	return dir != "" && strings.HasPrefix(name, dir) && (len(name) == len(dir) || name[len(dir)] == '/')
}
