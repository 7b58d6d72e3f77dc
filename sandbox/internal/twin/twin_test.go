//go:build unix

package twin

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"ralph/loop/realpath"
)

// pair is a folder and its twin, with the other side's end in this process.
type pair struct {
	*Twin
	t *testing.T
}

func newPair(t *testing.T, script string) pair {
	t.Helper()
	dir := realpath.Of(t.TempDir())
	p := pair{&Twin{Local: dir + "/local", Remote: dir + "/remote", State: dir + "/state", Call: Serve}, t}
	p.sh(dir, "mkdir local; git init -q remote")
	p.sh(p.Local, script)
	p.send()
	return p
}

func (p pair) sh(dir, script string) string {
	p.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

func (p pair) send() {
	p.t.Helper()
	if err := p.Send(p.t.Context()); err != nil {
		p.t.Fatal(err)
	}
}

func (p pair) fetch() {
	p.t.Helper()
	if _, _, err := p.Fetch(p.t.Context(), "", ""); err != nil {
		p.t.Fatal(err)
	}
}

func (p pair) expect(dir, want string) {
	p.t.Helper()
	if got := p.sh(dir, "find . -path ./.git -prune -o ! -type d -print | cut -c3- | LC_ALL=C sort"); got != want {
		p.t.Errorf("%s has %q, want %q", filepath.Base(dir), got, want)
	}
}

func TestChangesTravelBothWays(t *testing.T) {
	p := newPair(t, "mkdir dir; echo one >dir/file; echo one >edited; echo one >gone")
	p.sh(p.Remote, "echo two >edited; rm -r gone dir; echo file >dir; ln -s edited link; echo x >tool; chmod +x tool")
	p.fetch()
	p.expect(p.Local, "dir edited link tool")
	if got := p.sh(p.Local, "test -x tool; cat link"); got != "two" {
		t.Errorf("the link leads to %q", got)
	}
	p.sh(p.Local, "rm tool dir; mkdir dir; echo three >dir/file")
	p.send()
	p.expect(p.Remote, "dir/file edited link")
}

func TestDependenciesStayInTheTwin(t *testing.T) {
	p := newPair(t, "printf 'node_modules/\n*.log\n' >.gitignore")
	p.sh(p.Remote, "mkdir -p node_modules/a; touch node_modules/a/index.js notes.log")
	p.fetch()
	p.expect(p.Local, ".gitignore notes.log")
	p.sh(p.Local, "rm notes.log")
	p.send()
	p.expect(p.Remote, ".gitignore node_modules/a/index.js")
}

func TestWithheldFilesAreOutOfReach(t *testing.T) {
	p := newPair(t, "touch file")
	p.Withheld = []string{".env"}
	p.sh(p.Local, "echo secret >.env; mkdir .git; echo token >.git/config")
	p.send()
	p.expect(p.Remote, "file")

	p.sh(p.Remote, "echo theirs >.env; ln -s .env a.md; ln -s . here; ln -s here/.git/config b.md; mkdir -p x/.GIT; "+
		"touch x/.GIT/config")
	p.fetch()
	p.expect(p.Local, ".env file here")
	if got := p.sh(p.Local, "cat .env .git/config"); got != "secret token" {
		t.Errorf("the host's files hold %q", got)
	}
}

func TestNoNameLeadsOutOfTheFolder(t *testing.T) {
	for _, names := range [][]string{{"../out"}, {"/out"}, {".git/config"}, {"a/.Git/hooks/x"}, {"link", "link/out"}} {
		dir := t.TempDir()
		root := filepath.Join(dir, "root")
		if err := os.Mkdir(root, 0o700); err != nil {
			t.Fatal(err)
		}
		var data bytes.Buffer
		archive := tar.NewWriter(&data)
		for _, name := range names {
			header := &tar.Header{Name: name, Mode: 0o644, Typeflag: tar.TypeReg}
			if name == "link" {
				header.Typeflag, header.Linkname = tar.TypeSymlink, dir
			}
			_ = archive.WriteHeader(header)
		}
		_ = archive.Close()
		w, err := NewWriter(root)
		if err != nil {
			t.Fatal(err)
		}
		_, err = w.Unpack(&data, func(string, int64) bool { return true })
		w.Close()
		if entries, _ := os.ReadDir(dir); len(entries) != 1 || (err == nil) != (names[0] == "link") {
			t.Errorf("%q gave the error %v, and left %v", names, err, entries)
		}
	}
}

func TestAnAnswerThatIsNoReportChangesNothing(t *testing.T) {
	p := newPair(t, "touch file")
	p.Call = func(_ context.Context, _ io.Reader, stdout io.Writer) error {
		_, err := io.WriteString(stdout, "nonsense")
		return err
	}
	if _, _, err := p.Fetch(t.Context(), "", ""); err == nil {
		t.Error("nonsense was taken for a report")
	}
	p.expect(p.Local, "file")
}
