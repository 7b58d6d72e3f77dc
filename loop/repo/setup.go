package repo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/realpath"
)

// Setups saves, loads and restores git's hooks and settings.
type Setups struct{ repo *Repo }

// Setups returns that part of the repository.
func (r *Repo) Setups() Setups { return Setups{r} }

// Setup is a saved copy of what makes git behave as it does in a project: its configuration, its hooks and its refs.
// It is saved before any agent runs, so no agent can switch the hooks or the signing off.
type Setup struct {
	dir string
	// HooksPath is the folder of the hooks, relative if it is in the work tree. It is empty for git's own folder.
	HooksPath string `json:"hooks_path,omitempty"`
	// Hooked says that a commit runs hooks or is signed.
	Hooked bool `json:"hooked,omitempty"`
}

// The files of a saved Setup.
const (
	setupIndex  = "setup.json"
	setupConfig = "config"
	setupLocal  = "local-config"
	setupRefs   = "packed-refs"
	setupHooks  = "hooks"
)

func commitHooks() []string {
	return []string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"}
}

// Save saves the repository's set-up in the folder dir, in place of an earlier one.
func (s Setups) Save(ctx context.Context, dir string) (Setup, error) {
	l, err := s.repo.readLayout()
	if err != nil {
		return Setup{}, err
	}
	setup := Setup{dir: dir, HooksPath: s.hooksPath(l)}
	hasConfiguredHook := slices.ContainsFunc(l.config, func(entry setting) bool { return entry.matches("hook.*") })
	setup.Hooked = l.signs || hasConfiguredHook || len(l.activeHooks()) > 0
	refs, err := s.repo.git(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
	if err != nil {
		return setup, err
	}
	if refs != "" {
		refs += "\n"
	}
	local, _ := os.ReadFile(filepath.Join(l.common, "config"))
	index, _ := json.Marshal(setup)
	config := formatConfig(slices.DeleteFunc(slices.Clone(l.config), setting.describesLayout))

	if err := os.RemoveAll(dir); err != nil {
		return setup, err
	}
	if err := os.MkdirAll(filepath.Join(dir, setupHooks), 0o700); err != nil {
		return setup, err
	}
	if err := filecopy.Copy(l.ownHooks(), filepath.Join(dir, setupHooks), listHooks(l.ownHooks())); err != nil {
		return setup, err
	}
	for name, text := range map[string]string{setupConfig: config, setupLocal: string(local), setupRefs: refs} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return setup, err
		}
	}
	// The index comes last, so a set-up that was saved in part is never loaded.
	return setup, folder.Folder(dir).WriteData(setupIndex, index)
}

// Load returns the set-up that is saved in dir. If there is none, it saves the present one.
func (s Setups) Load(ctx context.Context, dir string) (Setup, error) {
	index, err := os.ReadFile(filepath.Join(dir, setupIndex))
	if errors.Is(err, fs.ErrNotExist) {
		return s.Save(ctx, dir)
	}
	setup := Setup{dir: dir}
	if err != nil {
		return setup, err
	}
	return setup, json.Unmarshal(index, &setup)
}

// ownHooks is the folder of hooks in the git folder, whether or not the configuration names another.
func (l layout) ownHooks() string { return realpath.Of(filepath.Join(l.common, "hooks")) }

func (s Setups) hooksPath(l layout) string {
	hooks := realpath.Of(l.hooks)
	if hooks == filepath.Join(realpath.Of(l.common), "hooks") {
		return ""
	}
	if name, inside := folder.Folder(s.repo.Dir).Relative(s.repo.Dir, hooks); inside && !folder.Within(name, ".git") {
		return name
	}
	return hooks
}

// activeHooks lists the files that git runs for a commit.
func (l layout) activeHooks() []string {
	var files []string
	for _, name := range commitHooks() {
		if info, err := os.Stat(filepath.Join(l.hooks, name)); err == nil && info.Mode()&0o111 != 0 {
			files = append(files, filepath.Join(l.hooks, name))
		}
	}
	return files
}

// listHooks lists the files in a folder of hooks, less git's samples.
func listHooks(dir string) []filecopy.Item {
	return slices.DeleteFunc(filecopy.Files(filecopy.List(dir, ".", nil)), func(item filecopy.Item) bool {
		return strings.HasSuffix(item.Name, ".sample")
	})
}

// HookFiles lists the files and folders of the work tree that decide which checks a commit must pass.
func (s Setups) HookFiles() []string {
	l, err := s.repo.layout()
	if err != nil || len(l.activeHooks()) == 0 {
		return nil
	}
	tree := folder.Folder(s.repo.Dir)
	candidates := []string{".pre-commit-config.yaml", "lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".husky/_"}
	for _, name := range commitHooks() {
		candidates = append(candidates, path.Join(".husky", name))
	}
	for _, hook := range l.activeHooks() {
		if name, inside := tree.Relative(s.repo.Dir, hook); inside && !folder.Within(name, ".git") {
			candidates = append(candidates, name)
		}
	}
	return slices.DeleteFunc(candidates, func(name string) bool { return !tree.Has(name) })
}

// RestoreHooks makes the hooks in the git folder what they are in setup, and returns the names of those that were
// not. It hands each file that it replaces or removes to moveAway.
func (s Setups) RestoreHooks(setup Setup, moveAway func(dir folder.Folder, name string) error) ([]string, error) {
	l, err := s.repo.layout()
	if err != nil {
		return nil, err
	}
	live, saved := folder.Folder(l.ownHooks()), folder.Folder(filepath.Join(setup.dir, setupHooks))
	names := filecopy.Names(slices.Concat(listHooks(string(live)), listHooks(string(saved))))
	slices.Sort(names)
	var restored []string
	for _, name := range slices.Compact(names) {
		want, readErr := saved.Read(name)
		if readErr == nil && live.Holds(name, want) {
			continue
		}
		if err := moveAway(live, name); err != nil {
			return restored, err
		}
		if saved.Has(name) {
			if err := filecopy.One(saved.Path(name), live.Path(name)); err != nil {
				return restored, err
			}
		}
		restored = append(restored, name)
	}
	return restored, nil
}

// RestoreConfig gives the repository's own settings that run programs the values that they have in setup.
// It returns those that had others, each as KEY or KEY=VALUE with the value that it had.
func (s Setups) RestoreConfig(ctx context.Context, setup Setup) ([]string, error) {
	l, err := s.repo.layout()
	if err != nil {
		return nil, err
	}
	liveFile, savedFile := filepath.Join(l.common, "config"), filepath.Join(setup.dir, setupLocal)
	liveText, _ := os.ReadFile(liveFile)
	if savedText, _ := os.ReadFile(savedFile); bytes.Equal(liveText, savedText) {
		return nil, nil
	}
	live, liveErr := s.repo.readConfig(ctx, "--file", liveFile)
	saved, savedErr := s.repo.readConfig(ctx, "--file", savedFile)
	if err := errors.Join(liveErr, savedErr); err != nil {
		return nil, err
	}
	var restored []string
	seen := map[string]bool{}
	for _, entry := range slices.Concat(live, saved) {
		have, want := valuesOf(live, entry.key), valuesOf(saved, entry.key)
		if !entry.runsProgram() || seen[entry.key] || slices.Equal(have, want) {
			continue
		}
		seen[entry.key] = true
		_, _ = s.repo.git(ctx, "config", "--file", liveFile, "--unset-all", entry.key) // it fails if the key is not there
		for _, value := range want {
			if _, err := s.repo.git(ctx, "config", "--file", liveFile, "--add", entry.key, value); err != nil {
				return restored, err
			}
		}
		restored = append(restored, strings.Join(append([]string{entry.key}, have...), "="))
	}
	return restored, nil
}
