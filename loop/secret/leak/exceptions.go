package leak

import (
	"context"
	"path"
	"slices"
	"strings"
	"sync"

	"ralph/loop/repo"
	"ralph/loop/secret"
)

// allowance says which private files may be committed all the same: those that a task names, and those of a kind that
// the project tracks in that place.
type allowance struct {
	git    *repo.Repo
	parent string
	// sentences returns the words of each sentence of the tasks that could ask for a file.
	sentences func() [][]string
	isUsers   func(string) bool
	tracked   map[place]bool
}

// place is a folder in which the project may track files of some kind.
type place struct {
	dir  string
	kind Kind
	// isTests says that the folder has tests or their data, and that all below it counts.
	isTests bool
}

func (c Check) newAllowance(parent string) *allowance {
	return &allowance{
		git: c.Git, parent: parent, sentences: sync.OnceValue(c.sentences), isUsers: repo.Colliding(c.Users),
		tracked: map[place]bool{},
	}
}

// sentences leaves out each one that may forbid a file, as "Do not commit .env" does.
func (c Check) sentences() [][]string {
	var all [][]string
	for _, task := range c.Tasks() {
		all = append(all, task.Files)
		text := strings.NewReplacer(". ", "\n", "; ", "\n", "’", "'").Replace(task.Title + "\n" + task.Body)
		for sentence := range strings.Lines(text) {
			words := strings.FieldsFunc(sentence, endsWord)
			if !slices.ContainsFunc(words, forbids) {
				all = append(all, words)
			}
		}
	}
	return all
}

func endsWord(r rune) bool { return r <= ' ' || strings.ContainsRune("`\"(),:[]<>!?", r) }

func forbids(word string) bool {
	word = strings.ToLower(strings.Trim(word, "*_."))
	return strings.HasSuffix(word, "n't") || strings.Contains(word, "ignor") ||
		slices.Contains([]string{"not", "never", "no", "without", "out", "exclude", "untracked", "uncommitted"}, word)
}

// isNamed reports whether a task names a file by its path, by its base name or by a glob such as certs/*.pem.
// A key is also named by a sentence that speaks of keys and names its folder.
func (a *allowance) isNamed(p Private) bool {
	return slices.ContainsFunc(a.sentences(), func(words []string) bool {
		isOnKeys := p.Kind == KeyFile && slices.ContainsFunc(words, func(word string) bool {
			word = strings.ToLower(word)
			return strings.HasPrefix(word, "key") || strings.HasPrefix(word, "certificate")
		})
		return slices.ContainsFunc(words, func(word string) bool {
			word = strings.TrimRight(strings.Trim(word, "'"), ".")
			if strings.HasPrefix(word, "**") && strings.HasSuffix(word, "**") {
				word = strings.Trim(word, "*")
			}
			isItsFolder := strings.Contains(word, "/") && path.Clean(word) == path.Dir(p.Path)
			return names(word, p.Path) || isOnKeys && isItsFolder
		})
	})
}

func names(word, name string) bool {
	// A glob for all that is in a folder names no file.
	if word == "" || strings.Trim(path.Base(word), "*.") == "" {
		return false
	}
	word = path.Clean(word)
	if !strings.Contains(word, "/") {
		name = path.Base(name)
	}
	matches, _ := path.Match(word, name)
	return matches
}

// without returns the candidates that are not allowed.
func (a *allowance) without(ctx context.Context, candidates []candidate) (Privates, error) {
	var private Privates
	for _, c := range candidates {
		allowed, err := a.allows(ctx, c)
		if err != nil {
			return nil, err
		}
		if !allowed {
			private = append(private, c.Private)
		}
	}
	slices.SortFunc(private, func(a, b Private) int { return strings.Compare(a.Path, b.Path) })
	return private, nil
}

func (a *allowance) allows(ctx context.Context, c candidate) (bool, error) {
	if !a.isUsers(c.Path) && a.isNamed(c.Private) {
		return true, nil
	}
	at, base := placeOf(c.Private), path.Base(c.Path)
	// A project that tracks .env.test still means these to be each developer's own.
	isPersonal := c.Kind == EnvFile && !at.isTests && (base == ".env" || strings.HasSuffix(base, ".local"))
	if !isPersonal {
		if tracked, err := a.isTracked(ctx, at); err != nil || tracked {
			return tracked, err
		}
	}
	return a.wasMoved(ctx, c)
}

// wasMoved reports whether the project tracks a private file with the same content under another name.
func (a *allowance) wasMoved(ctx context.Context, c candidate) (bool, error) {
	if len(c.head) == 0 || len(c.head) == keyHead {
		return false, nil
	}
	holders, err := a.git.Trees().FilesEqualTo(ctx, a.parent, c.head)
	return slices.ContainsFunc(holders, func(name string) bool { return c.Kind == KeyFile || isEnvName(name) }), err
}

// keyBelongs reports whether a private key may be written into a file.
func (a *allowance) keyBelongs(ctx context.Context, name string) (bool, error) {
	p := Private{name, KeyFile}
	// That a task names a source file does not say that it is to hold a key.
	if (isKeyName(name) || isCertificateName(name) || path.Ext(name) == "") && a.isNamed(p) {
		return true, nil
	}
	return a.isTracked(ctx, placeOf(p))
}

// placeOf returns the outermost folder of tests that holds p, or else the folder that p is in, or is.
func placeOf(p Private) place {
	tests := strings.Fields("test tests testdata test_data test-data testing spec specs " +
		"fixture fixtures __tests__ __fixtures__")
	parts := strings.Split(path.Dir(p.Path), "/")
	if i := slices.IndexFunc(parts, func(part string) bool { return slices.Contains(tests, part) }); i >= 0 {
		return place{path.Join(parts[:i+1]...), p.Kind, true}
	}
	if p.Kind == Dependencies {
		return place{p.Path, p.Kind, false}
	}
	return place{path.Dir(p.Path), p.Kind, false}
}

func (a *allowance) isTracked(ctx context.Context, at place) (bool, error) {
	tracked, known := a.tracked[at]
	if known {
		return tracked, nil
	}
	tracked, err := a.lookUp(ctx, at)
	a.tracked[at] = tracked
	return tracked, err
}

func (a *allowance) lookUp(ctx context.Context, at place) (bool, error) {
	files, err := a.git.Trees().FilesIn(ctx, a.parent, at.dir, at.isTests)
	switch {
	case err != nil || len(files) == 0:
		return false, err
	case at.kind == EnvFile:
		return slices.ContainsFunc(files, isEnvName), nil
	case at.kind == Dependencies && at.isTests:
		kinds := sorter{has: repo.Among(files), folders: map[string]string{".": ""}}
		return slices.ContainsFunc(files, kinds.addDependency), nil
	case at.kind == Dependencies:
		return true, nil
	case at.isTests && (slices.ContainsFunc(files, isKeyName) || slices.ContainsFunc(files, isCertificateName)):
		return true, nil
	}
	return a.tracksKey(ctx, at, files)
}

// tracksKey reports whether one of the files of a place holds a private key.
func (a *allowance) tracksKey(ctx context.Context, at place, files []string) (bool, error) {
	marked, err := a.git.Trees().FilesWith(ctx, a.parent, secret.KeyMark+"-----", at.dir, at.isTests)
	if err != nil {
		return false, err
	}
	marked = append(marked, slices.DeleteFunc(files, func(name string) bool { return !isKeyName(name) })...)
	if len(marked) == 0 {
		return false, nil
	}
	contents, err := a.git.Trees().Read(ctx, a.parent, marked)
	for i, content := range contents {
		holdsKey := slices.ContainsFunc(new(secret.Set).Find(content), func(m secret.Match) bool { return m.IsKey })
		if holdsKey || secret.IsKeyFile(content) || isKeyName(marked[i]) && !isPublicKey(content) {
			return true, nil
		}
	}
	return false, err
}

func isCertificateName(name string) bool {
	return slices.Contains([]string{".pem", ".crt", ".cer", ".cert", ".der"}, path.Ext(name))
}
