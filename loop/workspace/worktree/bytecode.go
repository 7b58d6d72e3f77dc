package worktree

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"
)

// dropStaleBytecode deletes the cached bytecode of the Python files that a Reset has just replaced. Python reuses
// bytecode if the source has the same size and the same time in whole seconds. A file that was written twice within one
// second could therefore run as its old version.
func (r replacement) dropStaleBytecode(ctx context.Context, began time.Time) error {
	c := r.copy
	isSameSecond := began.Add(-clockLag).Unix() <= c.record.Written.Unix()
	replaced := r.scan.Paths()
	if isSameSecond && tracksPython(c.home.Path("index")) {
		changes, err := c.git.Diff(ctx, r.from, r.to)
		if err != nil {
			return err
		}
		replaced = append(replaced, changes.Paths()...)
	}
	for _, name := range replaced {
		stem, isPython := strings.CutSuffix(path.Base(name), ".py")
		if !isPython {
			continue
		}
		cache := path.Join(path.Dir(name), "__pycache__")
		compiled, _ := fs.ReadDir(c.Folder, cache) // Most folders have no __pycache__.
		for _, file := range compiled {
			if !strings.HasPrefix(file.Name(), stem+".") {
				continue
			}
			if err := c.Folder.Remove(path.Join(cache, file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// clockLag is an upper bound on how far the modification times of files lag behind the clock.
const clockLag = 50 * time.Millisecond

// tracksPython reports whether the copy may have Python files. It searches the index file, in which each path ends with
// a zero byte, because that is cheaper than running git.
func tracksPython(indexFile string) bool {
	index, err := os.ReadFile(indexFile)
	return err != nil || bytes.Contains(index, []byte(".py\x00"))
}
