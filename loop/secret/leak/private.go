package leak

import (
	"bytes"
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/repo"
	"ralph/loop/secret"
)

// Kind is a kind of private file.
type Kind string

// These are the kinds of private file.
const (
	KeyFile      Kind = "a key file"
	EnvFile      Kind = "a .env file"
	Dependencies Kind = "a folder of dependencies"
)

// Private is a new key file, .env file or folder of dependencies, which must stay out of commits.
type Private struct {
	Path string `json:"path"`
	Kind Kind   `json:"kind"`
}

// Privates is a list of private files and folders, sorted by path.
type Privates []Private

// Paths returns the path of each private file and folder.
func (all Privates) Paths() []string {
	paths := make([]string, len(all))
	for i, p := range all {
		paths[i] = p.Path
	}
	return paths
}

// Holds reports whether the path `name` is one of the private files, or lies in one of the private folders.
func (all Privates) Holds(name string) bool {
	return slices.ContainsFunc(all, func(p Private) bool { return folder.Within(name, p.Path) })
}

// keyHead is how many bytes of a file are read to tell whether the file holds a private key. It is this large because a
// file may have several certificates before its key.
const keyHead = 16 << 10

// PrivateOnDisk returns the files among `names` that must stay out of commits, such as key files. It reads them from
// the folder c.Files. The caller must pass only files that the commit `parent` does not have. A file is not returned if
// it already existed, uncommitted, at one of the `earlier` checkpoints.
func (c Check) PrivateOnDisk(
	ctx context.Context, parent string, names []string, earlier ...loop.Checkpoint,
) (Privates, error) {
	kinds := c.newClassifier(names)
	for _, name := range names {
		if isDependency := kinds.addDependency(name); !isDependency {
			kinds.addFile(name, c.readHead(name))
		}
	}
	for _, at := range earlier {
		if len(kinds.found) == 0 {
			break
		}
		uncommitted, err := c.Git.Diff(ctx, at.Head, at.Tree)
		if err != nil {
			return nil, err
		}
		wasThere := repo.Colliding(uncommitted.Paths())
		kinds.found = slices.DeleteFunc(kinds.found, func(c candidate) bool { return wasThere(c.Path) })
	}
	return c.newExceptions(parent).stillPrivate(ctx, kinds.found)
}

func (c Check) readHead(name string) []byte {
	if info, err := c.Files.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := c.Files.Open(name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, keyHead))
	return head
}

// PrivateAmong returns the files that must stay out of commits, among those that the given changes add to the commit
// `parent`.
func (c Check) PrivateAmong(ctx context.Context, parent string, changes repo.Changes) (Privates, error) {
	kinds := c.newClassifier(changes.Paths())
	var names []string
	var entries []repo.Entry
	for _, change := range changes {
		if change.From.Exists() {
			continue
		}
		if isDependency := kinds.addDependency(change.Path); !isDependency {
			names = append(names, change.Path)
			entries = append(entries, change.To)
		}
	}
	err := c.Git.Objects().EachContent(ctx, entries, func(i int, content []byte) {
		kinds.addFile(names[i], content[:min(len(content), keyHead)])
	})
	if err != nil {
		return nil, err
	}
	return c.newExceptions(parent).stillPrivate(ctx, kinds.found)
}

// classifier picks out the key files, .env files and folders of dependencies from among the files that it is given.
type classifier struct {
	// has reports whether a file or folder exists, either on disk or among the files that are being classified.
	has func(name string) bool
	// folders caches, for each folder seen so far, the outermost folder of dependencies that is or holds that folder.
	// The value is "" for a folder outside all dependencies.
	folders map[string]string
	found   []candidate
}

// candidate is a key file, .env file or folder of dependencies that has not yet been checked against the [exceptions],
// which may allow it to be committed. The field `head` holds a file's first bytes.
type candidate struct {
	Private
	head []byte
}

func (c Check) newClassifier(names []string) *classifier {
	isListed := repo.Among(names)
	has := func(name string) bool { return isListed(name) || folder.Exists(c.Files.Path(name)) }
	return &classifier{has: has, folders: map[string]string{".": ""}}
}

// dependencyFolder returns the outermost folder of dependencies that contains the path `name`, or "" if there is none.
func (k *classifier) dependencyFolder(name string) string {
	dir := path.Dir(name)
	found, seen := k.folders[dir]
	if !seen {
		found = k.dependencyFolder(dir)
		if found == "" && k.isDependencyFolder(dir) {
			found = dir
		}
		k.folders[dir] = found
	}
	return found
}

// isDependencyFolder reports whether `dir` is a folder in which a package manager installs dependencies. If the
// folder's name does not settle that, as with "vendor", it looks for the files that a package manager leaves there.
func (k *classifier) isDependencyFolder(dir string) bool {
	has := func(name string) bool { return k.has(path.Join(dir, name)) }
	switch path.Base(dir) {
	case "node_modules", "bower_components", "jspm_packages", ".pnpm-store", "site-packages", "__pypackages__", ".venv",
		".terraform":
		return true
	case "vendor":
		return slices.ContainsFunc([]string{"autoload.php", "modules.txt", "bundle"}, has)
	case "Pods":
		return has("Manifest.lock")
	}
	return has("pyvenv.cfg") || has("conda-meta/history")
}

// addDependency reports whether the path `name` lies in a folder of dependencies. If so, it adds that folder to
// k.found.
func (k *classifier) addDependency(name string) bool {
	dir := k.dependencyFolder(name)
	if base := path.Base(name); dir == "" && (base == "node_modules" || base == ".venv") {
		dir = name // A file with this name is a symbolic link to a folder of dependencies.
	}
	if dir != "" && !slices.ContainsFunc(k.found, func(c candidate) bool { return c.Path == dir }) {
		k.found = append(k.found, candidate{Private: Private{dir, Dependencies}})
	}
	return dir != ""
}

// addFile adds a file to k.found if it is a key file or a .env file. The parameter `head` holds the file's first bytes.
func (k *classifier) addFile(name string, head []byte) {
	switch {
	case secret.IsKeyFile(head), isKeyName(name) && !isPublicKey(head):
		k.found = append(k.found, candidate{Private{name, KeyFile}, bytes.Clone(head)})
	case isEnvName(name):
		k.found = append(k.found, candidate{Private{name, EnvFile}, bytes.Clone(head)})
	}
}

// isKeyName reports whether a file has a name that only keys and stores of credentials have.
func isKeyName(name string) bool {
	base := strings.ToLower(path.Base(name))
	names := []string{
		"id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk",
		".netrc", "_netrc", ".pgpass", ".git-credentials",
	}
	endings := []string{".key", ".p12", ".pfx", ".p8", ".ppk", ".jks", ".keystore", ".kdbx"}
	// Android's debug.keystore is no secret, so it is not treated as a key.
	return slices.Contains(names, base) || slices.Contains(endings, path.Ext(base)) && base != "debug.keystore" ||
		strings.HasSuffix("/"+name, "/.aws/credentials")
}

// isPublicKey reports whether a file that is named like a key is in fact no secret, going by its first bytes. It may be
// a public key, a certificate, or a Keynote presentation, whose name also ends in ".key".
func isPublicKey(head []byte) bool {
	return slices.ContainsFunc([]string{"-----BEGIN", "ssh-", "ecdsa-", "PK\x03\x04"}, func(start string) bool {
		return bytes.HasPrefix(bytes.TrimSpace(head), []byte(start))
	})
}

// isEnvName reports whether a file has the name of a .env file. Templates, code and encrypted files do not count.
func isEnvName(name string) bool {
	base := strings.ToLower(path.Base(name))
	isVariant, _ := path.Match(".env[._\\-]*", base)
	if !isVariant && !strings.HasSuffix(base, ".env") && base != ".dev.vars" && base != ".envrc.local" {
		return false
	}
	harmless := strings.Fields("example examples sample template tmpl tpl dist default defaults schema j2 " +
		"vault enc encrypted gpg age sops js cjs mjs ts md go py")
	words := strings.FieldsFunc(base, func(r rune) bool { return r == '.' || r == '-' || r == '_' })
	return !slices.ContainsFunc(words, func(word string) bool { return slices.Contains(harmless, word) })
}
