package filecopy_test

import (
	"os"
	"path"
	"path/filepath"
	"testing"
	"time"

	"ralph/loop/filecopy"
	"ralph/loop/store/storetest"
)

func TestListLeavesOutSkippedFoldersAndSpecialFiles(t *testing.T) {
	p := storetest.New(t, "mkdir -p top/sub/cache; touch top/sub/file top/sub/cache/file; "+
		"mkfifo top/pipe; ln -s sub top/link")
	items := filecopy.List(p.Dir, "top", func(dir string) bool { return path.Base(dir) == "cache" })
	storetest.Equal(t, "the items", filecopy.Names(items), []string{"top", "top/link", "top/sub", "top/sub/file"})
	storetest.Equal(t, "the files", filecopy.Names(filecopy.Files(items)), []string{"top/link", "top/sub/file"})
}

func TestACopyIsExactAndSharesNoLaterWrite(t *testing.T) {
	// There are enough files for several batches.
	p := storetest.New(t, `mkdir -p from/many from/empty to; cd from
for n in $(seq 300); do echo $n > many/$n; done
echo secret > key; chmod 600 key; touch -t 200102030405 key
echo true > tool; chmod 751 tool
ln -s nowhere dangling
echo precious > ../target; ln -s ../target ../to/tool`)
	from, to := filepath.Join(p.Dir, "from"), filepath.Join(p.Dir, "to")
	items := filecopy.List(from, ".", nil)
	storetest.Must(t, filecopy.Copy(from, to, items))

	const describe = "; find . | sort; ls -l key tool; readlink dangling; cat key tool many/*"
	storetest.Equal(t, "the copy", p.Sh("cd to"+describe), p.Sh("cd from"+describe))
	storetest.Equal(t, "the target of a link that was in the way", p.Sh("cat target"), "precious")
	storetest.Equal(t, "the original after a write to its copy", p.Sh("echo SECRET > to/key; cat from/key"), "secret")
	for _, item := range filecopy.Files(items) {
		storetest.Equal(t, "whether "+item.Name+" is the same", item.SameIn(to), item.Name != "key")
	}
}

func TestAFileThatHasGoneIsPassedOver(t *testing.T) {
	p := storetest.New(t, "mkdir from; touch from/gone from/stays")
	from := filepath.Join(p.Dir, "from")
	items := filecopy.List(from, ".", nil)
	p.Sh("rm from/gone")
	storetest.Must(t, filecopy.Copy(from, filepath.Join(p.Dir, "to"), items))
	storetest.Equal(t, "the copies", p.Sh("ls to"), "stays")
}

func TestAMoveCopiesWhatItCannotRename(t *testing.T) {
	p := storetest.New(t, "mkdir -p from/sub to; echo moved > from/sub/file; echo there > to/file")
	storetest.Must(t, filecopy.Move(filepath.Join(p.Dir, "from"), filepath.Join(p.Dir, "to")))
	storetest.Equal(t, "the files", p.Sh("ls; cat to/file to/sub/file"), "to\nthere\nmoved")
}

func TestReadOnlyFoldersAreRemoved(t *testing.T) {
	p := storetest.New(t, "mkdir -p cache/module; touch cache/module/file; chmod -R a-w cache")
	storetest.Must(t, filecopy.RemoveAll(filepath.Join(p.Dir, "cache")))
	storetest.Equal(t, "what is left", p.Sh("ls"), "")
}

func TestAFileWithAnOldDateStillCountsAsChanged(t *testing.T) {
	item := filecopy.List(storetest.New(t, "touch -t 200102030405 unpacked").Dir, "unpacked", nil)[0]
	storetest.Equal(t, "since an hour ago", item.ChangedSince(time.Now().Add(-time.Hour)), true)
	storetest.Equal(t, "since an hour ahead", item.ChangedSince(time.Now().Add(time.Hour)), false)
}

func TestABudgetCountsAllThatItHasAllowed(t *testing.T) {
	p := storetest.New(t, "touch large; echo small > small")
	storetest.Must(t, os.Truncate(filepath.Join(p.Dir, "large"), filecopy.Limit/2+1))
	// No reflink can be made into a folder that is not there, whatever the file system.
	budget := filecopy.Budget{From: p.Dir, To: filepath.Join(p.Dir, "missing")}
	var allowed []bool
	for _, name := range []string{"large", "large", "small"} {
		allowed = append(allowed, budget.Allows(filecopy.List(p.Dir, name, nil)))
	}
	storetest.Equal(t, "what was allowed", allowed, []bool{true, false, true})
}
