package install

import (
	"errors"
	"os"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/realpath"
)

// Plan is an install or an uninstall that has been worked out in memory.
type Plan struct {
	// Results has one entry for each client.
	Results []Result

	ledger *ledger
	book   *file // the ledger's
	files  []*file
}

// Result is what a plan does for one client.
type Result struct {
	Client string `json:"client"`
	// Files are those that are written or removed.
	Files []string `json:"files"`
	// Kept says what is left as it is, and why.
	Kept []string `json:"kept,omitempty"`
	// Next says what the user does now.
	Next string `json:"next,omitempty"`
}

func newPlan(stateDir string) (*Plan, error) {
	l, book, err := readLedger(stateDir)
	return &Plan{ledger: l, book: book}, err
}

// find opens a part's file and says what is in its place.
func (p *Plan) find(part part) (*file, presence, error) {
	// People link one settings file, or one folder of skills, into several clients.
	target := realpath.Of(part.File)
	i := slices.IndexFunc(p.files, func(f *file) bool { return f.target == target })
	if i < 0 {
		f, err := readFile(part.File)
		if err != nil {
			return nil, absent, err
		}
		i, p.files = len(p.files), append(p.files, f)
	}
	found, err := part.in(p.files[i])
	return p.files[i], found, unusable(part, err)
}

func unusable(p part, err error) error {
	if err == nil {
		return nil
	}
	return loop.Problemf("%s: %v", p.File, err).Fix("correct the file and try again; nothing was changed")
}

// add puts a part in its place if that is free, and says what was there.
func (p *Plan) add(part part, result *Result) (presence, error) {
	f, found, err := p.find(part)
	if err != nil || found != absent {
		return found, err
	}
	result.touch(f)
	return found, unusable(part, part.addTo(f, p.ledger))
}

// remove takes a part away if it is still as ralph wrote it.
func (p *Plan) remove(part part, result *Result) error {
	f, found, err := p.find(part)
	if err != nil || found != same {
		return err
	}
	result.touch(f)
	return unusable(part, part.takeFrom(f, p.ledger))
}

func (r *Result) touch(f *file) {
	if !slices.Contains(r.Files, f.path) {
		r.Files = append(r.Files, f.path)
	}
}

func (p *Plan) changed() []*file {
	return slices.DeleteFunc(slices.Clone(p.files), func(f *file) bool { return f.now == f.was })
}

// Diff is the plan as a unified diff.
func (p *Plan) Diff() string {
	var diff strings.Builder
	for _, f := range p.changed() {
		diff.WriteString(f.diff())
	}
	return diff.String()
}

// Apply carries the plan out. If one file cannot be written, the others are put back.
func (p *Plan) Apply() error {
	files := p.changed()
	for _, f := range files {
		p.ledger.made(f.missingFolders()...)
	}
	if len(p.ledger.Records) > 0 {
		p.ledger.made(p.book.missingFolders()...)
	}
	if p.book.now = p.ledger.content(); p.book.now != p.book.was {
		files = append(files, p.book)
	}
	for i, f := range files {
		if err := f.write(f.now); err != nil {
			err = loop.Problemf("write %s: %v", f.path, err).
				Fix("make it writable, or see --dry-run for what to put there by hand")
			for _, done := range files[:i] {
				err = errors.Join(err, done.write(done.was))
			}
			p.prune()
			return err
		}
	}
	if p.prune() && p.book.now.exists {
		return p.book.write(p.ledger.content())
	}
	return nil
}

// prune removes the empty folders that install made, and reports whether there were any.
func (p *Plan) prune() (pruned bool) {
	for _, path := range slices.Backward(slices.Clone(p.ledger.Made)) {
		if info, err := os.Lstat(path); err == nil && info.IsDir() && os.Remove(path) == nil {
			pruned = p.ledger.forget(path)
		}
	}
	return pruned
}
