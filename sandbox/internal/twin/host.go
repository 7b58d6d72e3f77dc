package twin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	"ralph/loop/folder"
	"ralph/loop/repo"
)

// These constants limit what one fetch takes from a container, in bytes. MaxFetch is for the files, and maxReport for
// the container's [Report].
const (
	MaxFetch  = 2 << 30
	maxReport = 256 << 20
)

// Call runs [Serve] in the container, with the given input and output.
type Call func(ctx context.Context, stdin io.Reader, stdout io.Writer) error

// Twin keeps a folder on the host in sync with its twin, a copy of that folder in a container. One goroutine uses it at
// a time.
type Twin struct {
	// Local is the folder on the host, and Remote is its twin in the container. State is the file in the container in
	// which [Serve] keeps its state.
	Local, Remote, State string
	// ForChecks says that the twin is only for checks. Files that git ignores are then not fetched from it, except for
	// test results.
	ForChecks bool
	// Withheld lists the host's files that the twin never gets, and cannot change.
	Withheld []string
	Call     Call

	scanner Scanner
	// theirs lists the twin's files as they were last seen. own is the set of the twin's files that have never been on
	// the host.
	theirs Listing
	own    map[string]bool
}

func (t *Twin) ours() Listing {
	return t.scanner.Scan(t.Local, nil, func(name string, _ bool) bool { return !slices.Contains(t.Withheld, name) })
}

func (t *Twin) ask(ctx context.Context, r request, body io.Reader, answer io.Writer) error {
	r.Root, r.State, r.ForChecks = t.Remote, t.State, t.ForChecks
	var head bytes.Buffer
	if err := gob.NewEncoder(&head).Encode(r); err != nil {
		return err
	}
	return t.Call(ctx, io.MultiReader(&head, cmp.Or[io.Reader](body, &bytes.Buffer{})), answer)
}

// list asks the container for a report, and stores the listing of its files in t.theirs. The result `earlier` is the
// listing that t.theirs held before.
func (t *Twin) list(ctx context.Context, head, branch string) (report Report, earlier Listing, err error) {
	err = Pipe(func(w io.Writer) error {
		return t.ask(ctx, request{List: true, Head: head, Branch: branch}, nil, w)
	}, func(r io.Reader) error {
		return gob.NewDecoder(io.LimitReader(r, maxReport)).Decode(&report)
	})
	if err != nil {
		return report, nil, err
	}
	earlier, t.theirs, t.own = t.theirs, Listing{}, map[string]bool{}
	for name, content := range report.Files {
		if IsSafe(name) && content.Size >= 0 && !slices.Contains(t.Withheld, name) {
			t.theirs[name] = content
		}
	}
	for _, name := range report.Own {
		t.own[name] = true
	}
	return report, earlier, nil
}

// Send makes the container's folder match the host's. It keeps files that were made in the container and have never
// been on the host, such as installed dependencies.
func (t *Twin) Send(ctx context.Context) error {
	if t.theirs == nil {
		if _, _, err := t.list(ctx, "", ""); err != nil {
			return err
		}
	}
	ours, r := t.ours(), request{Put: true}
	var differing []string
	for name, content := range ours {
		if t.theirs[name] != content {
			differing = append(differing, name)
		} else if t.own[name] {
			r.Adopt = append(r.Adopt, name)
		}
	}
	for name := range t.theirs {
		if _, wanted := ours[name]; !wanted && !t.own[name] {
			r.Remove = append(r.Remove, name)
		}
	}
	if len(differing)+len(r.Adopt)+len(r.Remove) == 0 {
		return nil
	}
	slices.Sort(differing)
	err := Pipe(func(w io.Writer) error { return Pack(w, t.Local, differing) },
		func(archive io.Reader) error { return t.ask(ctx, r, archive, io.Discard) })
	if err != nil {
		t.theirs = nil
		return err
	}
	for _, name := range r.Remove {
		delete(t.theirs, name)
	}
	for name, content := range ours {
		t.theirs[name] = content
		delete(t.own, name)
	}
	return nil
}

// Fetch copies the twin's changes to the host, and returns the twin's report. Dependencies, caches and build output
// stay in the container. The parameters `head` and `branch` are the commit and the branch that ralph last checked out
// in the container. The result tooLarge lists the files that were not fetched, because the total would pass [MaxFetch].
func (t *Twin) Fetch(ctx context.Context, head, branch string) (report Report, tooLarge []string, err error) {
	report, earlier, err := t.list(ctx, head, branch)
	if err != nil {
		return report, nil, err
	}
	ours := t.ours()
	wanted := slices.DeleteFunc(slices.Sorted(maps.Keys(t.theirs)), func(name string) bool {
		return t.theirs[name] == ours[name] || t.own[name] && t.theirs[name] == earlier[name]
	})
	wanted, tooLarge = t.withinLimit(wanted)
	if err := t.receive(ctx, ours, wanted); err != nil {
		t.theirs = nil
		return report, nil, err
	}
	for _, name := range wanted {
		delete(t.own, name)
	}
	return report, tooLarge, t.removePrying()
}

// removePrying removes each fetched symlink that points to a file which the container may not see, such as a withheld
// file or one in .git. The host might otherwise read that file through the link, and pass its content on.
func (t *Twin) removePrying() error {
	local := folder.Folder(t.Local)
	for name, content := range t.theirs {
		if content.Mode != fs.ModeSymlink {
			continue
		}
		target, isInside := local.Relative(t.Local, name)
		if isInside && target != "." && (!IsSafe(target) || slices.Contains(t.Withheld, target)) {
			if err := local.Remove(name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Twin) receive(ctx context.Context, ours Listing, wanted []string) error {
	w, err := NewWriter(t.Local)
	if err != nil {
		return err
	}
	defer w.Close()
	isKept := func(name string) bool { return t.theirs[name] != Content{} }
	gone := slices.DeleteFunc(slices.Collect(maps.Keys(ours)), isKept)
	if err := w.Remove(gone); err != nil || len(wanted) == 0 {
		return err
	}
	// The fetched files may take up to twice MaxFetch bytes, because they may have grown since the container reported
	// their sizes.
	isWanted, room := repo.Among(wanted), int64(2*MaxFetch)
	send := func(out io.Writer) error { return t.ask(ctx, request{Get: wanted}, nil, out) }
	return Pipe(send, func(archive io.Reader) error {
		_, err := w.Unpack(archive, func(name string, size int64) bool {
			room -= min(size, 2*MaxFetch) + perFile
			return isWanted(name) && room > 0
		})
		return err
	})
}

// perFile is how many bytes each file is assumed to take on disk in addition to its content.
const perFile = 1 << 10

// withinLimit splits the named files into those that fit into MaxFetch bytes together, and the rest. It takes the
// smallest files first, and sorts `names` in place.
func (t *Twin) withinLimit(names []string) (fitting, rest []string) {
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(t.theirs[a].Size, t.theirs[b].Size) })
	room := int64(MaxFetch)
	for i, name := range names {
		if room -= min(t.theirs[name].Size, MaxFetch) + perFile; room < 0 {
			return names[:i], names[i:]
		}
	}
	return names, nil
}

// Pipe runs `produce` and `consume` concurrently, with a pipe from the first to the second. It returns the error of the
// one that fails first.
func Pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	r, w := io.Pipe()
	failures := make(chan error, 2)
	go func() {
		err := produce(w)
		if errors.Is(err, io.ErrClosedPipe) {
			// A closed pipe only means that `consume` has stopped reading early, so `produce` has not failed. If
			// something went wrong, `consume` returns its own error.
			err = nil
		}
		failures <- err
		_ = w.CloseWithError(err)
	}()
	failures <- consume(r)
	_ = r.Close()
	return cmp.Or(<-failures, <-failures)
}
