package guard

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop/filecopy"
)

// harmless lists the git settings that everyday git commands write. None of them makes git run a program.
const harmless = `core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase
	core.precomposeunicode core.symlinks core.autocrlf user.name user.email pull.rebase push.autosetupremote
	branch.*.remote branch.*.merge branch.*.rebase branch.*.vscode-merge-base remote.*.url remote.*.fetch
	submodule.*.url submodule.*.active`

// settings parses the content of a git config file, and returns each setting as its key and its value with a newline
// between them. It does not read included files.
func settings(ctx context.Context, content []byte) ([]string, error) {
	cmd := exec.CommandContext(ctx, "git", "config", "--file", "-", "--null", "--list")
	cmd.Dir, cmd.Stdin = string(filepath.Separator), bytes.NewReader(content)
	out, err := cmd.Output()
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 }), err
}

// harmlessEdit reports whether every setting that a git config file has gained is harmless.
func harmlessEdit(ctx context.Context, before, after []byte) bool {
	old, _ := settings(ctx, before)
	now, err := settings(ctx, after)
	return err == nil && !slices.ContainsFunc(now, func(setting string) bool {
		key, value, _ := strings.Cut(setting, "\n")
		if first, last := strings.Index(key, "."), strings.LastIndex(key, "."); first != last {
			key = key[:first] + ".*" + key[last:]
		}
		// A value that contains "::" is not harmless, because in a URL that syntax names a program for git to run.
		isHarmless := slices.Contains(strings.Fields(harmless), key) && !strings.Contains(value, "::")
		return !slices.Contains(old, setting) && !isHarmless
	})
}

// HooksPath returns the folder that core.hooksPath names in the project's git config, relative to the project. The list
// is empty unless that setting names a folder inside the project.
func HooksPath(ctx context.Context, project string) []string {
	content, _ := os.ReadFile(filepath.Join(project, ".git", "config"))
	if !bytes.Contains(bytes.ToLower(content), []byte("hookspath")) {
		// Most projects do not set core.hooksPath, so this saves running git to parse the config.
		return nil
	}
	all, _ := settings(ctx, content)
	for _, setting := range slices.Backward(all) {
		if dir, ok := strings.CutPrefix(setting, "core.hookspath\n"); ok {
			if dir = path.Clean(strings.TrimPrefix(dir, project+"/")); filepath.IsLocal(dir) && dir != "." {
				return []string{dir}
			}
			break
		}
	}
	return nil
}

// nested lists the folders that git's index records as nested repositories, such as submodules. They must be guarded
// too, because `git status` runs git in each of them, with that repository's own config.
func (g Guard) nested(ctx context.Context) []string {
	var found []string
	for queue := []string{"."}; len(queue) > 0; queue = queue[1:] {
		dir := place{g.Project, queue[0]}
		if _, info := dir.join(".git").real(); info == nil {
			continue
		}
		cmd := exec.CommandContext(ctx, "git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath="+os.DevNull,
			"ls-files", "--stage", "-z")
		cmd.Dir, cmd.Env = dir.String(), append(os.Environ(), "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none")
		out, _ := cmd.Output()
		for entry := range strings.SplitSeq(string(out), "\x00") {
			if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "160000 ") && filepath.IsLocal(name) {
				if sub := dir.join(name); sub != dir && sub.isDir() {
					found, queue = append(found, sub.Path), append(queue, sub.Path)
				}
			}
		}
	}
	return found
}

// indexStamp returns a text that changes whenever the project's git index does. It returns "" if the index file cannot
// be found.
func (g Guard) indexStamp() string {
	info, err := os.Lstat(filepath.Join(g.Project, ".git", "index"))
	if err != nil {
		return ""
	}
	return fmt.Sprint(filecopy.ChangeTime(info).UnixNano(), info.Size())
}
