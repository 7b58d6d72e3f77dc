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

// exceptions decides which private files may be committed after all. Private files are key files, .env files and
// dependency folders. Such a file is allowed if a task names it, if the project already tracks files of that kind in
// the same place, or if it is a copy of a tracked private file.
type exceptions struct {
	git    *repo.Repo
	parent string
	// sentences returns the sentences in the text of the tasks, each as a list of words. It leaves out a sentence that
	// may forbid committing a file, such as "Do not commit .env".
	sentences func() [][]string
	// isUsers reports whether a path is one of the user's own uncommitted files. Such a file does not become safe to
	// commit just because a task names it.
	isUsers func(string) bool
	// tracked caches, for each folder and kind of private file, whether the project already tracks such a file in that
	// folder.
	tracked map[place]bool
}

// place is a folder together with a kind of private file, such as key files. It is used to ask whether the project
// already tracks files of that kind in that folder.
type place struct {
	dir  string
	kind Kind
	// isTests says that the folder holds tests or test data. Tracked files are then also looked for in all its
	// subfolders.
	isTests bool
}

func (c Check) newExceptions(parent string) *exceptions {
	return &exceptions{
		git: c.Git, parent: parent, sentences: sync.OnceValue(c.sentences), isUsers: repo.Colliding(c.Users),
		tracked: map[place]bool{},
	}
}

// sentences splits the tasks into sentences, and each sentence into words. It leaves out every sentence that may forbid
// a file, such as "Do not commit .env".
func (c Check) sentences() [][]string {
	var all [][]string
	for _, task := range c.Tasks() {
		all = append(all, task.Files)
		text := strings.NewReplacer(". ", "\n", "; ", "\n", "’", "'").Replace(task.Title + "\n" + task.Body)
		for sentence := range strings.Lines(text) {
			words := strings.FieldsFunc(sentence, endsWord)
			if !slices.ContainsFunc(words, isNegative) {
				all = append(all, words)
			}
		}
	}
	return all
}

func endsWord(r rune) bool { return r <= ' ' || strings.ContainsRune("`\"(),:[]<>!?", r) }

func isNegative(word string) bool {
	word = strings.ToLower(strings.Trim(word, "*_."))
	return strings.HasSuffix(word, "n't") || strings.Contains(word, "ignor") ||
		slices.Contains([]string{"not", "never", "no", "without", "out", "exclude", "untracked", "uncommitted"}, word)
}

// isNamed reports whether a task names a file by its path, by its base name or by a glob such as certs/*.pem.
// A key file also counts as named if a sentence mentions keys or certificates together with the file's folder.
func (e *exceptions) isNamed(p Private) bool {
	return slices.ContainsFunc(e.sentences(), func(words []string) bool {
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
			return namesFile(word, p.Path) || isOnKeys && isItsFolder
		})
	})
}

// namesFile reports whether a word of a task is the path of a file, its base name, or a glob that matches the file.
func namesFile(word, name string) bool {
	// An empty word does not name a file. Neither does a glob that matches everything in a folder, such as src/*.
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

// stillPrivate returns those of the given key files, .env files and dependency folders that must stay out of commits,
// because no exception allows them.
func (e *exceptions) stillPrivate(ctx context.Context, candidates []candidate) (Privates, error) {
	var private Privates
	for _, c := range candidates {
		allowed, err := e.allows(ctx, c)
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

func (e *exceptions) allows(ctx context.Context, c candidate) (bool, error) {
	if !e.isUsers(c.Path) && e.isNamed(c.Private) {
		return true, nil
	}
	at := placeOf(c.Private)
	base := path.Base(c.Path)
	// A new .env file may normally be committed if the project already tracks a similar file beside it, such as
	// .env.test. That rule does not cover .env and .env*.local outside test folders, because they hold one developer's
	// own settings.
	isPersonal := c.Kind == EnvFile && !at.isTests && (base == ".env" || strings.HasSuffix(base, ".local"))
	if !isPersonal {
		if tracked, err := e.isTracked(ctx, at); err != nil || tracked {
			return tracked, err
		}
	}
	return e.wasMoved(ctx, c)
}

// wasMoved reports whether the file is only a moved or copied version of a private file that the project already
// tracks. It compares their content, so it reports false for a file that is too long to have been read whole.
func (e *exceptions) wasMoved(ctx context.Context, c candidate) (bool, error) {
	if len(c.head) == 0 || len(c.head) == keyHead {
		return false, nil
	}
	holders, err := e.git.Trees().FilesEqualTo(ctx, e.parent, c.head)
	return slices.ContainsFunc(holders, func(name string) bool { return c.Kind == KeyFile || isEnvName(name) }), err
}

// mayHoldKey reports whether the file at the path `name` may be committed with a private key in it. That is so if a
// task names the file and its name suits a key, or if the project already tracks a key in the same place.
func (e *exceptions) mayHoldKey(ctx context.Context, name string) (bool, error) {
	p := Private{name, KeyFile}
	// A file may hold a key if a task names the file, and the file is named like a key or a certificate or has no
	// extension. A task that names a source file is not asking for a key to be put in it.
	if (isKeyName(name) || isCertificateName(name) || path.Ext(name) == "") && e.isNamed(p) {
		return true, nil
	}
	return e.isTracked(ctx, placeOf(p))
}

// placeOf returns the folder to search for tracked files of the same kind as the private file p. If p is inside a test
// folder, such as testdata, that is the outermost such folder. Otherwise it is p's parent folder, or p itself if p is a
// folder of dependencies.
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

// isTracked reports whether the commit e.parent already has a private file of the kind at.kind in the folder at.dir.
func (e *exceptions) isTracked(ctx context.Context, at place) (bool, error) {
	tracked, known := e.tracked[at]
	if known {
		return tracked, nil
	}
	tracked, err := e.lookUp(ctx, at)
	e.tracked[at] = tracked
	return tracked, err
}

func (e *exceptions) lookUp(ctx context.Context, at place) (bool, error) {
	files, err := e.git.Trees().FilesIn(ctx, e.parent, at.dir, at.isTests)
	switch {
	case err != nil || len(files) == 0:
		return false, err
	case at.kind == EnvFile:
		return slices.ContainsFunc(files, isEnvName), nil
	case at.kind == Dependencies && at.isTests:
		kinds := classifier{has: repo.Among(files), folders: map[string]string{".": ""}}
		return slices.ContainsFunc(files, kinds.addDependency), nil
	case at.kind == Dependencies:
		return true, nil
	case at.isTests && (slices.ContainsFunc(files, isKeyName) || slices.ContainsFunc(files, isCertificateName)):
		return true, nil
	}
	return e.tracksKey(ctx, at, files)
}

// tracksKey reports whether the commit e.parent has a private key in the folder at.dir. The parameter `files` lists
// that folder's files.
func (e *exceptions) tracksKey(ctx context.Context, at place, files []string) (bool, error) {
	marked, err := e.git.Trees().FilesWith(ctx, e.parent, secret.KeyMark+"-----", at.dir, at.isTests)
	if err != nil {
		return false, err
	}
	marked = append(marked, slices.DeleteFunc(files, func(name string) bool { return !isKeyName(name) })...)
	if len(marked) == 0 {
		return false, nil
	}
	contents, err := e.git.Trees().Read(ctx, e.parent, marked)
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
