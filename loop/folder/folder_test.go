package folder_test

import (
	"io/fs"
	"strings"
	"testing"

	"ralph/loop/folder"
	"ralph/loop/store/storetest"
)

func TestNoPathLeadsOutOfTheFolder(t *testing.T) {
	p := storetest.New(t, `mkdir ../outside; echo private > ../outside/file; `+
		`ln -s ../outside relative; ln -s "$PWD/../outside" absolute`)
	tree := folder.Folder(p.Dir)
	for _, name := range []string{"../outside/file", "relative/file", "absolute/file", tree.Path("../outside/file")} {
		_, readErr := tree.Read(name)
		_, textErr := tree.Text(name, 100)
		for verb, err := range map[string]error{
			"Read": readErr, "Text": textErr,
			"WriteData": tree.WriteData(name, []byte("changed")), "Remove": tree.Remove(name),
		} {
			if err == nil {
				t.Errorf("%s has accepted %s", verb, name)
			}
		}
	}
	storetest.Equal(t, "the folder outside", p.Sh("ls -A ../outside; cat ../outside/file"), "file\nprivate")
}

func TestAWriteReplacesALinkAndLeavesItsTarget(t *testing.T) {
	p := storetest.New(t, "echo old > target; ln -s target symbolic; ln target hard")
	for _, name := range []string{"symbolic", "hard"} {
		storetest.Must(t, folder.Folder(p.Dir).WriteData(name, []byte("new\n")))
	}
	storetest.Equal(t, "the files", p.Sh("cat target symbolic hard"), "old\nnew\nnew")
}

func TestAWriteKeepsTheModeAndLeavesNothingBehind(t *testing.T) {
	p := storetest.New(t, "mkdir -p sub/taken; touch sub/tool sub/taken/file; chmod 750 sub/tool")
	tree := folder.Folder(p.Dir)
	storetest.Must(t, tree.WriteData("sub/tool", []byte("new")))
	file, err := tree.Read("sub/tool")
	storetest.Must(t, err)
	storetest.Equal(t, "the file", file, folder.File{Data: []byte("new"), Mode: 0o750})

	storetest.Says(t, tree.WriteData("sub/taken", []byte("new")), "write "+tree.Path("sub/taken"))
	storetest.Equal(t, "the folder", p.Sh("ls -A sub"), "taken\ntool")
}

func TestAPipeIsRefusedAndNotWaitedFor(t *testing.T) {
	tree := folder.Folder(storetest.New(t, "mkfifo pipe; ln -s pipe link").Dir)
	_, err := tree.Read("pipe")
	storetest.Says(t, err, "pipe is not a regular file")
	_, err = tree.Text("link", 100)
	storetest.Says(t, err, "link is not a regular file")
	storetest.Equal(t, "whether it is binary", tree.IsBinary("pipe"), false)
}

func TestHoldsComparesContentKindAndExecuteBit(t *testing.T) {
	tree := folder.Folder(storetest.New(t, "printf text > file; chmod 600 file; ln -s text link").Dir)
	for _, test := range []struct {
		name, data string
		mode       fs.FileMode
		want       bool
	}{
		{"file", "text", 0o644, true},
		{"file", "other", 0o600, false},
		{"file", "text", 0o700, false},
		{"link", "text", fs.ModeSymlink | 0o777, true},
		{"link", "text", 0o777, false},
		{"missing", "", 0, false},
	} {
		got := tree.Holds(test.name, folder.File{Data: []byte(test.data), Mode: test.mode})
		storetest.Equal(t, test.name+" as "+test.mode.String()+" "+test.data, got, test.want)
	}
}

func TestTextIsReadAsAnEditorSavedIt(t *testing.T) {
	for saved, want := range map[string]string{
		"\xef\xbb\xbfa\r\nb":         "a\nb",
		"\xff\xfea\x00\r\x00\n\x00":  "a\n",
		"caf\xe9":                    "caf\uFFFD",
		strings.Repeat("long", 1<<8): strings.Repeat("long", 1<<8),
	} {
		text, err := folder.ReadText(strings.NewReader(saved), 1<<10)
		storetest.Must(t, err)
		storetest.Equal(t, "the text", text, want)
	}
	_, err := folder.ReadText(strings.NewReader(strings.Repeat("long", 1<<8)+"!"), 1<<10)
	storetest.Says(t, err, "over the limit of 1 KiB")
}

func TestRelativeFollowsLinks(t *testing.T) {
	const script = "mkdir docs; touch docs/plan.md ../notes; ln -s docs/plan.md inward; ln -s ../notes outward"
	tree := folder.Folder(storetest.New(t, script).Dir)
	for _, test := range []struct {
		name, want string
		inside     bool
	}{
		{"plan.md", "docs/plan.md", true},
		{"../inward", "docs/plan.md", true},
		{tree.Path("new.md"), "new.md", true},
		{"../outward", "../notes", false},
		{string(tree) + "-other/file", "../project-other/file", false},
	} {
		if got, inside := tree.Relative(tree.Path("docs"), test.name); got != test.want || inside != test.inside {
			t.Errorf("%s is %q, %t; want %q, %t", test.name, got, inside, test.want, test.inside)
		}
	}
}

func TestAFileWithTheLongestNameCanBeWritten(t *testing.T) {
	dir, name := folder.Folder(t.TempDir()), strings.Repeat("a", 255)
	if err := dir.WriteData(name, []byte("text")); err != nil || !dir.Has(name) {
		t.Errorf("the file was not written: %v", err)
	}
}
