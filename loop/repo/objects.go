package repo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Objects reads and stores the content of files, and copies objects between repositories.
type Objects struct{ repo *Repo }

// Objects gives access to the repository's object database.
func (r *Repo) Objects() Objects { return Objects{r} }

// IsObjectID reports whether text has the form of a full object id.
func IsObjectID(text string) bool {
	hasLength := len(text) == len(emptyTreeSHA1) || len(text) == len(emptyTreeSHA256)
	return hasLength && strings.Trim(text, "0123456789abcdef") == ""
}

// objectsPerCall is the number of objects that one run of git returns. The limit bounds the memory that they take.
const objectsPerCall = 256

// EachContent reads the content of each entry, and calls `visit` with the entry's index in `entries` and that content.
// The calls come in no fixed order. It skips submodules and entries that do not exist. It runs git only for packed
// objects, and reads loose objects from their files.
func (o Objects) EachContent(ctx context.Context, entries []Entry, visit func(i int, content []byte)) error {
	l, err := o.repo.layout()
	if err != nil {
		return err
	}
	var packed []int
	for i, entry := range entries {
		if !entry.Exists() || entry.IsSubmodule() {
			continue
		}
		if content, ok := l.readLoose(entry.ID); ok {
			visit(i, content)
		} else {
			packed = append(packed, i)
		}
	}

	for batch := range slices.Chunk(packed, objectsPerCall) {
		ids := make([]string, len(batch))
		for n, i := range batch {
			ids[n] = entries[i].ID
		}
		contents, err := o.readWithGit(ctx, ids)
		if err != nil {
			return err
		}
		for n, i := range batch {
			visit(i, contents[n])
		}
	}
	return nil
}

// contents returns the content of each entry. The content is nil for a submodule and for an entry that does not exist.
func (o Objects) contents(ctx context.Context, entries []Entry) ([][]byte, error) {
	contents := make([][]byte, len(entries))
	if err := o.EachContent(ctx, entries, func(i int, content []byte) { contents[i] = content }); err != nil {
		return nil, err
	}
	for i, entry := range entries {
		if contents[i] == nil && entry.Exists() && !entry.IsSubmodule() {
			return nil, fmt.Errorf("the repository lacks the object %s", entry.ID)
		}
	}
	return contents, nil
}

// readWithGit returns the content of each object, or nil for an object that the repository lacks.
func (o Objects) readWithGit(ctx context.Context, ids []string) ([][]byte, error) {
	out, err := o.repo.run(ctx, call{args: []string{"cat-file", "--batch=%(objectsize)"}, stdin: joinLines(ids)})
	if err != nil {
		return nil, err
	}
	contents := make([][]byte, len(ids))
	reply := bufio.NewReader(strings.NewReader(out + "\n"))
	for i, id := range ids {
		header, _ := reply.ReadString('\n')
		size, err := strconv.Atoi(strings.TrimSpace(header))
		if err != nil {
			continue // Git prints "ID missing" in place of the size of an object that it lacks.
		}
		// Git adds a newline after each object.
		content := make([]byte, size+1)
		if _, err := io.ReadFull(reply, content); err != nil {
			return nil, fmt.Errorf("read %s from git: %w", id, err)
		}
		contents[i] = content[:size]
	}
	return contents, nil
}

// readLoose returns the content of an object that has a file of its own. It reports false for any other object.
func (l layout) readLoose(id string) ([]byte, bool) {
	file, err := os.Open(filepath.Join(l.common, "objects", id[:2], id[2:]))
	if err != nil {
		return nil, false
	}
	defer func() { _ = file.Close() }()
	inflated, err := zlib.NewReader(file)
	if err != nil {
		return nil, false
	}
	object, err := io.ReadAll(inflated)
	_, content, hasHeader := bytes.Cut(object, []byte{0})
	return content, err == nil && hasHeader
}

// objectID computes the id that git gives to an object. The kind is "blob" or "tree".
func (l layout) objectID(kind string, content []byte) string {
	sum := sha1.New()
	if l.hash == "sha256" {
		sum = sha256.New()
	}
	_, _ = fmt.Fprintf(sum, "%s %d\x00%s", kind, len(content), content)
	return hex.EncodeToString(sum.Sum(nil))
}

// Store writes `data` to the object database as git would store a regular file at the path `name`, with git's filters
// applied. It returns the file's entry.
func (o Objects) Store(ctx context.Context, name string, data []byte) (Entry, error) {
	args := []string{"hash-object", "-w", "--stdin", "--path=" + name}
	id, err := o.repo.run(ctx, call{args: args, stdin: string(data)})
	entry := Entry{modeFile, id}
	if info, exists := o.repo.Disk().lstat(name); exists {
		l, _ := o.repo.layout()
		entry.Mode = l.modeOf(info, Entry{})
	}
	return entry, err
}

// MergeFile takes the change between the versions `from` and `to` of a file, applies it to a third version `onto`, and
// stores the result. It reports false if the change conflicts with `onto`, or if any version is not a text file.
func (o Objects) MergeFile(ctx context.Context, from, to, onto Entry) (Entry, bool, error) {
	versions := []Entry{onto, from, to}
	if slices.ContainsFunc(versions, func(e Entry) bool { return e.Mode != modeFile && e.Mode != modeExecutable }) {
		return Entry{}, false, nil
	}

	dir, err := os.MkdirTemp("", "ralph-merge-")
	if err != nil {
		return Entry{}, false, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	files := []string{filepath.Join(dir, "onto"), filepath.Join(dir, "from"), filepath.Join(dir, "to")}
	for i, version := range versions {
		content, err := o.readWithGit(ctx, []string{version.ID})
		if err != nil {
			return Entry{}, false, err
		}
		if err := os.WriteFile(files[i], content[0], 0o600); err != nil {
			return Entry{}, false, err
		}
	}

	// `git merge-file` writes its result into the first of the three files. If the command fails, MergeFile reports a
	// conflict, unless the context has ended.
	if _, err := o.repo.git(ctx, append([]string{"merge-file", "--quiet"}, files...)...); err != nil {
		return Entry{}, false, context.Cause(ctx)
	}
	merged := onto
	if from.Mode != to.Mode {
		merged.Mode = to.Mode
	}
	merged.ID, err = o.repo.git(ctx, "hash-object", "-w", "--no-filters", files[0])
	return merged, err == nil, err
}

// Fetch copies commits into this repository from the repository at the path `from` on this machine. It sets no ref,
// unless a commit is given as a refspec.
func (o Objects) Fetch(ctx context.Context, from string, commits ...string) error {
	args := []string{
		"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", from,
	}
	// Only version 2 of git's protocol serves a commit that no ref names.
	env := []string{"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_PARAMETERS='protocol.version=2'"}
	_, err := o.repo.run(ctx, call{args: append(args, commits...), env: env})
	return err
}

// WritePack writes a git pack with the objects of the given commits, for a repository on another machine. The parameter
// `have` lists commits that the other repository already has, and their objects are left out. ralph sends packs instead
// of bundles, because git before 2.46 does not check a bundle's objects.
func (o Objects) WritePack(ctx context.Context, w io.Writer, commits, have []string) error {
	request := slices.Clone(commits)
	for _, commit := range have {
		if IsObjectID(commit) && o.repo.Commits().Exists(ctx, commit) {
			request = append(request, "^"+commit)
		}
	}
	args := []string{"pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset"}
	_, err := o.repo.run(ctx, call{args: args, stdin: joinLines(request), stdout: w})
	return err
}

// maxPackSize is the size in bytes of the largest pack that ReadPack accepts.
const maxPackSize = "2147483648"

// ReadPack checks and stores the objects of a pack that comes from an untrusted source. It sets no ref.
func (o Objects) ReadPack(ctx context.Context, pack io.Reader) error {
	args := []string{"unpack-objects", "-q", "--strict", "--max-input-size=" + maxPackSize}
	_, err := o.repo.runOnce(ctx, call{args: args, input: pack})
	return err
}
