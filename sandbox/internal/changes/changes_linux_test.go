package changes

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "sh", "-ec", script)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestAnotherContainerGetsWhatWasWritten(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	const image = "mkdir bin; echo old >bin/kept; echo old >bin/edited; echo old >bin/replaced"
	sh(t, second, image+"; echo its own >bin/kept")
	// The pause lets the file system's clock move on.
	sh(t, first, image+`; sleep 0.05; touch born
echo new >bin/edited; rm bin/replaced; ln -s edited bin/replaced
mkdir -p cache/module skipped; echo code >cache/module/file; chmod 750 cache/module/file; ln cache/module/file linked
touch -d '2020-02-02 02:02:02.5 UTC' cache/module/file; chmod 555 cache/module
echo secret >skipped/file; mkfifo pipe`)
	defer sh(t, first, "chmod -R u+w . "+second)

	var archive bytes.Buffer
	request := Request{Root: first, Since: filepath.Join(first, "born"),
		Skip: []string{filepath.Join(first, "skipped")}}
	if err := Pack(&archive, request); err != nil {
		t.Fatal(err)
	}
	if err := Unpack(&archive, second); err != nil {
		t.Fatal(err)
	}
	got := sh(t, second, `ls; cat bin/kept bin/replaced
stat -c %a cache/module; stat -c '%a %h %.1Y' cache/module/file`)
	if want := "bin\nborn\ncache\nlinked\nits own\nnew\n555\n750 2 1580608922.5\n"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAnArchiveThatIsCutShortFails(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, "touch born; head -c 300000 /dev/urandom >file")
	var archive bytes.Buffer
	if err := Pack(&archive, Request{Root: dir, Since: filepath.Join(dir, "born")}); err != nil {
		t.Fatal(err)
	}
	archive.Truncate(archive.Len() / 2)
	if Unpack(&archive, t.TempDir()) == nil {
		t.Error("half an archive was unpacked without an error")
	}
}
