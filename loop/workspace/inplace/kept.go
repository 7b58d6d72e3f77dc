package inplace

import (
	"fmt"
	"path/filepath"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/store"
)

// keeper saves files that would otherwise be lost. It puts them all into one new folder, and tells the user where they
// are.
type keeper struct {
	loop  *store.Loop
	dir   string
	names []string
}

func newKeeper(l *store.Loop, occasion string) *keeper {
	name := occasion + store.Now().Local().Format("-20060102-150405.000")
	return &keeper{loop: l, dir: filepath.Join(l.KeptDir(), name)}
}

func (k *keeper) move(from folder.Folder, name string) error {
	if !from.Has(name) {
		return nil
	}
	k.names = append(k.names, name)
	return filecopy.Move(from.Path(name), filepath.Join(k.dir, name))
}

// copy saves a copy of a regular file in the keeper's folder, and leaves the original where it is.
func (k *keeper) copy(from folder.Folder, name string) error {
	if info, err := from.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil //nolint:nilerr // there is nothing to keep
	}
	k.names = append(k.names, name)
	return filecopy.One(from.Path(name), filepath.Join(k.dir, name))
}

// tell warns the user of the kept files, if there are any. The parameter `what` begins the warning, and says why they
// were kept.
func (k *keeper) tell(what string) {
	if len(k.names) > 0 {
		k.loop.Warn(fmt.Sprintf("%s: %s. They are kept in %s", what, loop.Abbreviate(k.names), k.dir))
	}
}
