package twin

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"ralph/loop/folder"
	"ralph/loop/workspace"
)

// request is what the host asks of the container's side. If Put is set, a tar archive follows the request.
type request struct {
	Root string
	// State is the path of the file in which [Serve] keeps what it knows about the folder between requests.
	State string

	// List asks for a [Report]. If ForChecks is set, the report leaves out the files that git ignores, except for test
	// results.
	List, ForChecks bool
	// Head and Branch are the commit and the branch that ralph last checked out in the container.
	Head, Branch string

	// Get asks for a tar of these files.
	Get []string

	// Put asks the container to delete the files in Remove, and to unpack the archive that follows the request. Adopt
	// lists files in [Report.Own] of which the host now has identical copies, so that later reports no longer list them
	// there.
	Put           bool
	Remove, Adopt []string
}

// Report describes the files and the git repository in the container's folder. The container sends it to the host.
type Report struct {
	Files Listing
	// Own lists the files that have never been on the host, such as those that the set-up has made.
	Own []string
	// Added lists the files that git's index has and the request's Head commit lacks. Removed lists the files that the
	// commit has and the index lacks. Strays lists the commits of the agent's stashes and branches.
	Added, Removed, Strays []string
}

// state is what [Serve] remembers about the container's folder between requests.
type state struct {
	Scanner Scanner
	// Shared is the set of files in the container's folder that also exist on the host.
	Shared map[string]bool
}

// Serve runs in the container, and answers one request from the host.
func Serve(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	in := bufio.NewReader(stdin)
	var r request
	if err := gob.NewDecoder(in).Decode(&r); err != nil {
		return err
	}
	s := loadState(r.State)
	out := bufio.NewWriterSize(stdout, 64<<10)
	var err error
	switch {
	case r.List:
		err = gob.NewEncoder(out).Encode(s.report(ctx, r))
	case r.Put:
		err = s.put(r, in)
	default:
		s.share(r.Get)
		err = Pack(out, r.Root, r.Get)
	}
	if err != nil {
		return err
	}
	if err := s.save(r.State); err != nil {
		return err
	}
	return out.Flush()
}

func loadState(name string) *state {
	s := &state{}
	if file, err := os.Open(name); err == nil {
		if gob.NewDecoder(file).Decode(s) != nil {
			s = &state{}
		}
		_ = file.Close()
	}
	if s.Shared == nil {
		s.Shared = map[string]bool{}
	}
	return s
}

func (s *state) save(name string) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(s); err != nil {
		return err
	}
	return folder.WriteAtomically(name, data.Bytes())
}

func (s *state) share(names []string) {
	for _, name := range names {
		s.Shared[name] = true
	}
}

func (s *state) put(r request, archive io.Reader) error {
	w, err := NewWriter(r.Root)
	if err != nil {
		return err
	}
	defer w.Close()
	if err := w.Remove(r.Remove); err != nil {
		return err
	}
	written, err := w.Unpack(archive, func(string, int64) bool { return true })
	s.share(slices.Concat(written, r.Adopt))
	return err
}

func (s *state) report(ctx context.Context, r request) Report {
	// Errors from git are ignored. An agent may have broken its repository, and its files must still be reported.
	git := func(args ...string) string {
		command := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
		command.Dir = r.Root
		out, _ := command.Output()
		return string(out)
	}
	ignored := splitNul(git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
	report := Report{Files: s.Scanner.Scan(r.Root, slices.Collect(maps.Keys(s.Shared)), s.worthListing(r, ignored))}
	for name := range report.Files {
		if !s.Shared[name] {
			report.Own = append(report.Own, name)
		}
	}
	maps.DeleteFunc(s.Shared, func(name string, _ bool) bool { return report.Files[name] == Content{} })
	if r.Head != "" {
		changes := splitNul(git("diff-index", "--cached", "--name-status", "-z", "--no-renames",
			"--diff-filter=AD", r.Head))
		for change := range slices.Chunk(changes, 2) {
			if change[0] == "A" {
				report.Added = append(report.Added, change[1:]...)
			} else {
				report.Removed = append(report.Removed, change[1:]...)
			}
		}
	}
	if !r.ForChecks {
		report.Strays = strings.Fields(git("stash", "list", "--format=%H"))
		for line := range strings.Lines(git("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads")) {
			if id, ref, _ := strings.Cut(strings.TrimSpace(line), " "); ref != "refs/heads/"+r.Branch {
				report.Strays = append(report.Strays, id)
			}
		}
	}
	return report
}

func splitNul(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == 0 })
}

// worthListing returns a function that reports whether the host may want a file or folder. Dependencies, caches and
// build output stay in the container.
func (s *state) worthListing(r request, ignored []string) func(name string, isDir bool) bool {
	tree, ignoredPaths, sharedFolders := folder.Folder(r.Root), map[string]bool{}, map[string]bool{}
	for _, name := range ignored {
		ignoredPaths[path.Clean(name)] = true
	}
	for name := range s.Shared {
		for dir := path.Dir(name); !sharedFolders[dir]; dir = path.Dir(dir) {
			sharedFolders[dir] = true
		}
	}
	return func(name string, isDir bool) bool {
		isIgnored := ignoredPaths[name] || ignoredPaths[path.Dir(name)]
		if !isDir {
			return !isIgnored || !r.ForChecks || mayHoldResults(name)
		}
		ignoredPaths[name] = isIgnored
		if workspace.IsCache(tree, name) || workspace.IsDependencies(tree, name) {
			return !isIgnored && (sharedFolders[name] || path.Base(name) == "vendor")
		}
		return !isIgnored || r.ForChecks || !workspace.IsDisposable(tree, name)
	}
}

// mayHoldResults reports whether a file may be the JUnit XML of a test runner.
func mayHoldResults(name string) bool {
	name = strings.ToLower(name)
	has := func(word string) bool { return strings.Contains(name, word) }
	return path.Ext(name) == ".xml" && slices.ContainsFunc([]string{"junit", "report", "result", "test"}, has)
}
