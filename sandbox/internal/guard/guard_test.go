package guard

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func project(t *testing.T) Guard {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	shell(t, dir, `git init -q p; cd p; git config user.name T; git config user.email t@example.com
		echo mine >ralph.toml; mkdir -p .git/hooks .claude .ralph/runs/1; echo {} >.claude/settings.json; git add .
		git commit -qm one`)
	return Guard{Project: filepath.Join(dir, "p")}
}

func TestDisarm(t *testing.T) {
	const ran = `'touch ../ran; false'`
	for _, c := range []struct{ name, change, want string }{
		{"ordinary " +
			"work", "echo x >a; git add a; git commit -qm a; git remote add o ../o; git config branch.a.b.remote o; " +
			"git worktree add -q ../w", ""},
		{"hook", "printf '#!/bin/sh\ntouch ../ran' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
			".git/hooks"},
		{"config", "git config core.fsmonitor " + ran, ".git/config"},
		{"include", "git config include.path ../more", ".git/config"},
		{"remote helper", "git remote add o 'ext::sh'", ".git/config"},
		{"common dir", "cp -R .git other; git config -f other/config core.fsmonitor " + ran +
			"; echo ../other >.git/commondir", ".git/commondir"},
		{"nested repository", "cp -R . ../sub; mv ../sub .; git add sub; git -C sub config core.fsmonitor " + ran,
			"sub/.git/config"},
		{"edited config", "echo theirs >ralph.toml", "ralph.toml"},
		{"new files", "echo x >ralph.local.toml; echo x >.mcp.json", "ralph.local.toml .mcp.json"},
		{"swapped parent", "mv .claude ../c; ln -s ../c .claude", ".claude"},
		{"symlink", "ln -s ../../../../secret .ralph/runs/1/activity.log", ".ralph/runs/1/activity.log"},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := project(t)
			before := g.Take(t.Context(), Snapshot{})
			shell(t, g.Project, c.change)
			disarmed, err := g.Disarm(t.Context(), before, nil)
			var got []string
			for _, d := range disarmed {
				got = append(got, strings.TrimPrefix(d.Path, g.Project+"/"))
				if _, err := os.Lstat(d.Saved); err != nil {
					t.Errorf("the change was lost: %v", err)
				}
			}
			if err != nil || !slices.Equal(got, strings.Fields(c.want)) {
				t.Errorf("disarmed %q, %v; want %q", got, err, c.want)
			}
			shell(t, g.Project, `git status; git commit --allow-empty -m two; test ! -e ../ran; test ! -e ran
				grep mine ralph.toml`)
			if again, _ := g.Disarm(t.Context(), before, nil); len(again) > 0 {
				t.Errorf("a second check disarmed %v", again)
			}
		})
	}
}

func TestALargeHookSurvivesAChangeBesideIt(t *testing.T) {
	g := project(t)
	shell(t, g.Project, "cd .git/hooks; head -c 2000000 /dev/zero >kept; cp kept edited")
	before := g.Take(t.Context(), Snapshot{})
	shell(t, g.Project, "cd .git/hooks; echo x >new; echo x >>edited")
	disarmed, err := g.Disarm(t.Context(), before, nil)
	if err != nil || len(disarmed) != 1 || !strings.Contains(disarmed[0].String(), "no copy of .git/hooks/edited to") {
		t.Fatalf("disarmed %v, %v", disarmed, err)
	}
	shell(t, g.Project, "cd .git/hooks; test -s kept; test ! -e new; test ! -e edited")
}

func TestTheHostMayEditAMountedFile(t *testing.T) {
	g := project(t)
	mounts, _ := Identify(g.ReadOnly())
	before := g.Take(t.Context(), Snapshot{})
	shell(t, g.Project, "echo more >>ralph.toml")
	if disarmed, _ := g.Disarm(t.Context(), before, mounts); len(disarmed) > 0 {
		t.Errorf("disarmed %v", disarmed)
	}
}

func TestNothingIsMountedThroughAPlantedPointer(t *testing.T) {
	g := project(t)
	shell(t, g.Project, `echo secret >../key; ln -s ../key .mcp.json; git worktree add -q ../w; mkdir ../fake
		cp ../w/.git ../fake/`)
	if paths := g.ReadOnly(); slices.Contains(paths, g.Project+"/.mcp.json") ||
		!slices.Contains(paths, g.Project+"/.git/config") {
		t.Errorf("mounts %q", paths)
	}
	parent := filepath.Dir(g.Project)
	if linked, fake := CommonDir(parent+"/w"), CommonDir(parent+"/fake"); linked != g.Project+"/.git" || fake != "" {
		t.Errorf("common folders %q and %q", linked, fake)
	}
}
