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

// Setups gives access to the repository's hooks and settings.
func (r *Repo) Setups() Setups { return Setups{r} }

// Setup is a saved copy of a project's git configuration, hooks and refs.
// It is saved before any agent runs, so no agent can switch the hooks or the signing off.
type Setup struct {
	dir string
	// HooksPath is the folder of the hooks. The path is relative if the folder is in the work tree, and empty if the
	// hooks are in git's default folder.
	HooksPath string `json:"hooks_path,omitempty"`
	// Hooked is true if git runs a hook for each commit, or signs each commit.
	Hooked bool `json:"hooked,omitempty"`
}

// These are the files in the folder of a saved Setup.
const (
	// setupRecord is the name of the JSON file that holds the exported fields of a saved [Setup].
	setupRecord = "setup.json"
	// setupConfig is the name of the file that holds the settings from all of git's configuration files, for use in a
	// [Private] git folder.
	setupConfig = "config"
	// setupLocalConfig is the name of the file that holds an exact copy of the repository's own configuration file.
	setupLocalConfig = "local-config"
	setupRefs        = "packed-refs"
	setupHooks       = "hooks"
)

// HooksDir returns the full path of the folder that holds the hooks.
// It returns "" if the hooks are in the work tree, where HooksPath names their folder.
func (s Setup) HooksDir() string {
	switch {
	case s.HooksPath == "":
		return filepath.Join(s.dir, setupHooks)
	case filepath.IsAbs(s.HooksPath):
		return s.HooksPath
	}
	return ""
}

// Save copies git's current hooks, settings and refs into the folder dir, and replaces whatever dir held before.
func (s Setups) Save(ctx context.Context, dir string) (Setup, error) {
	l, err := s.repo.readSettings(ctx)
	if err != nil {
		return Setup{}, err
	}
	hasConfiguredHook := slices.ContainsFunc(l.config, func(entry setting) bool { return entry.matches("hook.*") })
	setup := Setup{
		dir:       dir,
		HooksPath: s.hooksPath(l),
		Hooked:    l.signsCommits || hasConfiguredHook || HasCommitHook(l.hooks),
	}
	refs, err := s.repo.git(ctx, "for-each-ref", "--format=%(objectname) %(refname)",
		"refs/heads", "refs/tags", "refs/remotes")
	if err != nil {
		return setup, err
	}
	if refs != "" {
		refs += "\n"
	}
	local, _ := os.ReadFile(filepath.Join(l.common, "config"))
	files := map[string]string{
		setupConfig:      formatConfig(slices.DeleteFunc(slices.Clone(l.config), setting.describesLayout)),
		setupLocalConfig: string(local),
		setupRefs:        refs,
	}

	if err := os.RemoveAll(dir); err != nil {
		return setup, err
	}
	hooks := filepath.Join(dir, setupHooks)
	if err := os.MkdirAll(hooks, 0o700); err != nil {
		return setup, err
	}
	if err := filecopy.Copy(l.defaultHooks(), hooks, listHooks(l.defaultHooks())); err != nil {
		return setup, err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return setup, err
		}
	}
	// The file setup.json is written last. Load looks for that file, so it never loads a Setup that was saved only in
	// part.
	record, _ := json.Marshal(setup)
	return setup, folder.Folder(dir).WriteData(setupRecord, record)
}

// Load returns the hooks, settings and refs that are saved in the folder `dir`. If nothing is saved there yet, Load
// first saves the repository's current hooks, settings and refs there.
func (s Setups) Load(ctx context.Context, dir string) (Setup, error) {
	record, err := os.ReadFile(filepath.Join(dir, setupRecord))
	if errors.Is(err, fs.ErrNotExist) {
		return s.Save(ctx, dir)
	}
	setup := Setup{dir: dir}
	if err != nil {
		return setup, err
	}
	err = json.Unmarshal(record, &setup)
	return setup, err
}

// defaultHooks returns the folder "hooks" in the git folder, even if the configuration names another folder.
func (l layout) defaultHooks() string { return realpath.Of(filepath.Join(l.common, "hooks")) }

// hooksPath returns the folder from which git runs hooks, in the form that [Setup.HooksPath] describes.
func (s Setups) hooksPath(l layout) string {
	hooks := realpath.Of(l.hooks)
	if hooks == filepath.Join(realpath.Of(l.common), "hooks") {
		return ""
	}
	if name, inside := nameInWorkTree(s.repo.Dir, hooks); inside {
		return name
	}
	return hooks
}

// nameInWorkTree returns the path of a file relative to the work tree at root.
// It reports false if the file is outside the work tree or inside its .git folder.
func nameInWorkTree(root, file string) (string, bool) {
	name, inside := folder.Folder(root).Relative(root, file)
	return name, inside && !folder.Within(name, ".git")
}

func commitHookNames() []string {
	return []string{"pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"}
}

// commitHooksIn lists the executable hooks in the folder dir that git runs for a commit.
func commitHooksIn(dir string) []string {
	var files []string
	for _, name := range commitHookNames() {
		file := filepath.Join(dir, name)
		if info, err := os.Stat(file); err == nil && info.Mode()&0o111 != 0 {
			files = append(files, file)
		}
	}
	return files
}

// HasCommitHook reports whether the folder dir has a hook that git runs for a commit.
func HasCommitHook(dir string) bool { return len(commitHooksIn(dir)) > 0 }

// listHooks lists the files in a folder of hooks, without git's samples.
func listHooks(dir string) []filecopy.Item {
	return slices.DeleteFunc(filecopy.Files(filecopy.List(dir, ".", nil)), func(item filecopy.Item) bool {
		return strings.HasSuffix(item.Name, ".sample")
	})
}

// HookFiles lists the files and folders of the work tree that decide what git's commit hooks do, such as
// .pre-commit-config.yaml. It returns nil if the repository has no commit hook.
func (s Setups) HookFiles() []string {
	l, err := s.repo.readPaths(context.Background())
	if err != nil || !HasCommitHook(l.hooks) {
		return nil
	}
	candidates := []string{".pre-commit-config.yaml", "lefthook.yml", "lefthook.yaml", ".lefthook.yml", ".husky/_"}
	for _, name := range commitHookNames() {
		candidates = append(candidates, path.Join(".husky", name))
	}
	for _, hook := range commitHooksIn(l.hooks) {
		if name, inside := nameInWorkTree(s.repo.Dir, hook); inside {
			candidates = append(candidates, name)
		}
	}
	tree := folder.Folder(s.repo.Dir)
	return slices.DeleteFunc(candidates, func(name string) bool { return !tree.Has(name) })
}

// RestoreHooks makes the hooks in the git folder match the hooks that are saved in `setup`, and returns the names of
// the hooks that differed. It calls moveAway for each of those hooks first, so that the caller can keep the changed
// file.
func (s Setups) RestoreHooks(setup Setup, moveAway func(dir folder.Folder, name string) error) ([]string, error) {
	l, err := s.repo.layout()
	if err != nil {
		return nil, err
	}
	live := folder.Folder(l.defaultHooks())
	saved := folder.Folder(filepath.Join(setup.dir, setupHooks))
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

// RestoreConfig undoes edits to the git settings that make git run a program. It compares the repository's own
// configuration file with the copy that is saved in `setup`. It returns each undone edit as KEY=VALUE, or as KEY alone
// if the edit had removed the setting.
func (s Setups) RestoreConfig(ctx context.Context, setup Setup) ([]string, error) {
	l, err := s.repo.layout()
	if err != nil {
		return nil, err
	}
	liveFile := filepath.Join(l.common, "config")
	savedFile := filepath.Join(setup.dir, setupLocalConfig)
	liveText, _ := os.ReadFile(liveFile)
	savedText, _ := os.ReadFile(savedFile)
	if bytes.Equal(liveText, savedText) {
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
		have := valuesOf(live, entry.key)
		want := valuesOf(saved, entry.key)
		if !entry.runsProgram() || seen[entry.key] || slices.Equal(have, want) {
			continue
		}
		seen[entry.key] = true
		if err := s.setValues(ctx, liveFile, entry.key, want); err != nil {
			return restored, err
		}
		restored = append(restored, strings.Join(append([]string{entry.key}, have...), "="))
	}
	return restored, nil
}

// setValues replaces all values of a key in a configuration file.
func (s Setups) setValues(ctx context.Context, file, key string, values []string) error {
	// The error is dropped because git fails if the file does not have the key.
	_, _ = s.repo.git(ctx, "config", "--file", file, "--unset-all", key)
	for _, value := range values {
		if _, err := s.repo.git(ctx, "config", "--file", file, "--add", key, value); err != nil {
			return err
		}
	}
	return nil
}
