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

// The kinds of private file.
const (
	KeyFile      Kind = "a key file"
	EnvFile      Kind = "a .env file"
	Dependencies Kind = "a folder of dependencies"
)

// Private is a new file or folder that stays out of commits.
type Private struct {
	Path string `json:"path"`
	Kind Kind   `json:"kind"`
}

// Privates are in the order of their paths.
type Privates []Private

// Paths lists the files and folders.
func (all Privates) Paths() []string {
	paths := make([]string, len(all))
	for i, p := range all {
		paths[i] = p.Path
	}
	return paths
}

// Holds reports whether name is one of them, or lies in one.
func (all Privates) Holds(name string) bool {
	return slices.ContainsFunc(all, func(p Private) bool { return folder.Within(name, p.Path) })
}

// keyHead is how much of a file is read to tell whether it is a key. A bundle has its key after the certificates.
const keyHead = 16 << 10

// PrivateOnDisk returns those of the named files of the folder that stay out of commits. The commit parent must have
// none of them. It passes over those that were there, uncommitted, at one of the checkpoints.
func (c Check) PrivateOnDisk(
	ctx context.Context, parent string, names []string, earlier ...loop.Checkpoint,
) (Privates, error) {
	kinds := c.newSorter(names)
	for _, name := range names {
		if !kinds.addDependency(name) {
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
	return c.newAllowance(parent).without(ctx, kinds.found)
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

// PrivateAmong returns the files that changes add to the commit parent, and that must stay out of commits.
func (c Check) PrivateAmong(ctx context.Context, parent string, changes repo.Changes) (Privates, error) {
	kinds := c.newSorter(changes.Paths())
	var names []string
	var entries []repo.Entry
	for _, change := range changes {
		if !change.From.Exists() && !kinds.addDependency(change.Path) {
			names, entries = append(names, change.Path), append(entries, change.To)
		}
	}
	err := c.Git.Objects().EachContent(ctx, entries, func(i int, content []byte) {
		kinds.addFile(names[i], content[:min(len(content), keyHead)])
	})
	if err != nil {
		return nil, err
	}
	return c.newAllowance(parent).without(ctx, kinds.found)
}

// sorter tells the kinds of some files.
type sorter struct {
	// has reports whether there is a file or a folder, on disk or among those that are sorted.
	has func(name string) bool
	// folders has the outermost folder of dependencies that is or holds each folder that has been seen, or "".
	folders map[string]string
	found   []candidate
}

// candidate is a private file, unless the task or the project says otherwise.
type candidate struct {
	Private
	head []byte
}

func (c Check) newSorter(names []string) *sorter {
	isListed := repo.Among(names)
	has := func(name string) bool { return isListed(name) || folder.Exists(c.Files.Path(name)) }
	return &sorter{has: has, folders: map[string]string{".": ""}}
}

// dependencies returns the outermost folder of dependencies that holds name, or "".
func (s *sorter) dependencies(name string) string {
	dir := path.Dir(name)
	found, seen := s.folders[dir]
	if !seen {
		if found = s.dependencies(dir); found == "" && s.isDependencies(dir) {
			found = dir
		}
		s.folders[dir] = found
	}
	return found
}

// isDependencies goes by what a package manager leaves in a folder, wherever its name could also be a source folder's.
func (s *sorter) isDependencies(dir string) bool {
	has := func(name string) bool { return s.has(path.Join(dir, name)) }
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

// addDependency reports whether name is a part of the dependencies, and notes their folder if so.
func (s *sorter) addDependency(name string) bool {
	dir := s.dependencies(name)
	if base := path.Base(name); dir == "" && (base == "node_modules" || base == ".venv") {
		dir = name // it is a link to such a folder
	}
	if dir != "" && !slices.ContainsFunc(s.found, func(c candidate) bool { return c.Path == dir }) {
		s.found = append(s.found, candidate{Private: Private{dir, Dependencies}})
	}
	return dir != ""
}

// addFile notes a file that begins with head, if it is private.
func (s *sorter) addFile(name string, head []byte) {
	switch {
	case secret.IsKeyFile(head), isKeyName(name) && !isPublicKey(head):
		s.found = append(s.found, candidate{Private{name, KeyFile}, bytes.Clone(head)})
	case isEnvName(name):
		s.found = append(s.found, candidate{Private{name, EnvFile}, bytes.Clone(head)})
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
	// Android's key for debugging is the same everywhere.
	return slices.Contains(names, base) || slices.Contains(endings, path.Ext(base)) && base != "debug.keystore" ||
		strings.HasSuffix("/"+name, "/.aws/credentials")
}

// isPublicKey reports whether a file with a key's name holds a public key or a certificate, or is a Keynote archive.
func isPublicKey(head []byte) bool {
	return slices.ContainsFunc([]string{"-----BEGIN", "ssh-", "ecdsa-", "PK\x03\x04"}, func(start string) bool {
		return bytes.HasPrefix(bytes.TrimSpace(head), []byte(start))
	})
}

// isEnvName reports whether a file has the name of a .env file that is no template, no code and not encrypted.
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
