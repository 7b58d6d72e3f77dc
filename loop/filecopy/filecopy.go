// Package filecopy copies many files quickly and exactly. It keeps their modes and times, and copies symbolic links as
// links. Where the file system allows, it makes a reflink, which is a copy-on-write clone. A later write to a copy
// never changes the original, or the other way round.
package filecopy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// Limit is how many bytes one set of copies may take on a file system that cannot make reflinks (copy-on-write clones).
const Limit = 2 << 30

// Item is a file, a link or a folder, by its slash-separated path below some root.
type Item struct {
	Name string
	Info fs.FileInfo
}

// List returns the file or folder `name` in the folder `root`, and everything below it. Each folder comes before its
// content. List leaves out the folders for which the function `skip` returns true, anything that cannot be read, and
// special files such as sockets. `skip` may be nil.
func List(root, name string, skip func(dir string) bool) []Item {
	info, err := os.Lstat(filepath.Join(root, name))
	if err != nil {
		return nil
	}
	return appendItems(nil, root, Item{name, info}, skip)
}

func appendItems(items []Item, root string, item Item, skip func(string) bool) []Item {
	switch {
	case item.Info.Mode().IsRegular(), item.IsLink():
		return append(items, item)
	case !item.Info.IsDir(), skip != nil && skip(item.Name):
		return items
	}
	items = append(items, item)
	entries, _ := os.ReadDir(filepath.Join(root, item.Name))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			items = appendItems(items, root, Item{filepath.ToSlash(filepath.Join(item.Name, entry.Name())), info}, skip)
		}
	}
	return items
}

// IsLink reports whether the item is a symbolic link.
func (item Item) IsLink() bool { return item.Info.Mode()&fs.ModeSymlink != 0 }

// Files returns the items that are not folders.
func Files(items []Item) []Item {
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return item.Info.IsDir() })
}

// Names returns the paths of items.
func Names(items []Item) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.Name
	}
	return names
}

// SameIn reports whether the folder `root` has a file with the item's name, size, mode and modification time.
func (item Item) SameIn(root string) bool {
	other, err := os.Lstat(filepath.Join(root, item.Name))
	if err != nil || other.Mode() != item.Info.Mode() || other.Size() != item.Info.Size() {
		return false
	}
	return other.ModTime().Equal(item.Info.ModTime())
}

// Budget keeps a set of copies within [Limit].
type Budget struct {
	// From and To are the folders that are copied from and to. To must exist.
	From, To string
	spent    int64
}

// Allows reports whether copies of the items would still fit within [Limit], and if so adds their size to the total.
// Items over the limit are allowed too if the file system can make reflinks (copy-on-write clones) of them, because a
// reflink takes no room.
func (b *Budget) Allows(items []Item) bool {
	var size int64
	for _, item := range Files(items) {
		size += item.Info.Size()
	}
	if b.spent+size <= Limit {
		b.spent += size
		return true
	}
	regular := slices.IndexFunc(items, func(item Item) bool { return item.Info.Mode().IsRegular() })
	if regular < 0 {
		return true
	}
	probe := filepath.Join(b.To, ".ralph-new-reflink")
	defer func() { _ = os.Remove(probe) }()
	return reflink(filepath.Join(b.From, items[regular].Name), probe) == nil
}

// Copy runs at most `workers` goroutines, each of which copies one batch of `batchSize` files at a time. Copying is
// limited by system calls, so more goroutines than cores are needed to keep the disk busy.
const (
	workers   = 8
	batchSize = 128
)

// Copy copies items, as [List] returned them, from the folder `from` to the folder `to`, and replaces any files that
// are already there. It skips a file that has gone or cannot be read.
func Copy(from, to string, items []Item) error {
	made := map[string]bool{}
	for _, item := range items {
		dir, mode := filepath.Dir(item.Name), fs.FileMode(0o777)
		if item.Info.IsDir() {
			dir, mode = filepath.Clean(item.Name), item.Info.Mode().Perm()|0o700
		}
		if made[dir] {
			continue
		}
		made[dir] = true
		if err := os.MkdirAll(filepath.Join(to, dir), mode); err != nil {
			return err
		}
	}
	var group errgroup.Group
	group.SetLimit(workers)
	for batch := range slices.Chunk(Files(items), batchSize) {
		group.Go(func() error {
			tryReflink := true
			for _, item := range batch {
				source := filepath.Join(from, item.Name)
				target := filepath.Join(to, item.Name)
				if err := copyItem(source, target, item, &tryReflink); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// One copies the file or link `source` to the path `target`, and replaces any file that is already there. If `source`
// exists but cannot be read, One copies nothing and returns no error.
func One(source, target string) error {
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	return copyItem(source, target, Item{Info: info}, new(true))
}

// copyItem copies one file or link, and skips a source that cannot be read. It tries a reflink if *tryReflink is set,
// and clears the flag when a reflink fails.
func copyItem(source, target string, item Item, tryReflink *bool) error {
	err := create(source, target, item, tryReflink)
	if errors.Is(err, fs.ErrExist) {
		if err := os.Remove(target); err != nil {
			return err
		}
		err = create(source, target, item, tryReflink)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == source {
		return nil
	}
	if err != nil {
		return err
	}
	return setTime(target, item.Info.ModTime())
}

func create(source, target string, item Item, tryReflink *bool) error {
	if item.IsLink() {
		link, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return os.Symlink(link, target)
	}
	if *tryReflink && reflink(source, target) == nil {
		return os.Chmod(target, item.Info.Mode())
	}
	*tryReflink = false
	return writeNew(source, target, func(out, in *os.File) error {
		if _, err := io.CopyN(out, in, item.Info.Size()); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		return out.Chmod(item.Info.Mode())
	})
}

// writeNew creates the file `target`, opens the file `source`, and calls the function `fill` to write the new file. If
// writing fails, it removes `target` again.
func writeNew(source, target string, fill func(out, in *os.File) error) error {
	in, err := open(source, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	out, err := open(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	fillErr := fill(out, in)
	closeErr := out.Close()
	err = cmp.Or(fillErr, closeErr)
	if err != nil {
		_ = os.Remove(target)
	}
	return err
}

// Move moves the file, link or folder `source` to the path `target`, even if that path is on another file system.
func Move(source, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	if err := os.Rename(source, target); err == nil {
		return nil
	}
	info, err := os.Lstat(source)
	switch {
	case err != nil:
	case info.IsDir():
		err = Copy(source, target, List(source, ".", nil))
	default:
		err = One(source, target)
	}
	if err != nil {
		return err
	}

	// Copying skips the files that it cannot read, so the source is deleted only if every file has arrived.
	err = filepath.WalkDir(source, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			_, err = os.Lstat(target + strings.TrimPrefix(name, source))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("move %s: a file cannot be read: %w", source, err)
	}
	return os.RemoveAll(source)
}

// RemoveAll deletes a folder, also if it holds folders that are read-only, as Go's module cache is.
func RemoveAll(dir string) error {
	if err := os.RemoveAll(dir); err == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// clockLag is how far a file's timestamp may lag behind the system clock.
const clockLag = 10 * time.Millisecond

// ChangedSince reports whether the item was made, written or moved since the time `at`. On Unix it uses the file's
// ctime, because programs such as archivers can set the modification time but not the ctime.
func (item Item) ChangedSince(at time.Time) bool {
	return ChangeTime(item.Info).After(at.Add(-clockLag))
}
