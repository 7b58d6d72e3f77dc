package install

import (
	"errors"
	"os"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/realpath"
)

// Plan is an install or an uninstall that has been worked out in memory. Nothing is written until [Plan.Apply].
type Plan struct {
	// Results has one entry for each client.
	Results []Result

	ledger     *ledger
	ledgerFile *file
	// files holds every file of the clients that the plan has read, whether or not the plan changes it.
	files []*file
}

// Result is what a plan does for one client.
type Result struct {
	Client string `json:"client"`
	// Files lists the files that the plan writes or removes.
	Files []string `json:"files"`
	// Kept names each file or entry that the plan leaves as it is, with the reason.
	Kept []string `json:"kept,omitempty"`
	// Next tells the user what to do after the installation.
	Next string `json:"next,omitempty"`
}

func newPlan(stateDir string) (*Plan, error) {
	l, ledgerFile, err := readLedger(stateDir)
	return &Plan{ledger: l, ledgerFile: ledgerFile}, err
}

// find opens the file that `part` belongs in. It returns that file, and says whether the part is absent from it, is
// there as ralph would write it, or is there with different text.
func (p *Plan) find(part part) (*file, presence, error) {
	f, err := p.open(part.File)
	if err != nil {
		return nil, absent, err
	}
	found, err := part.findIn(f)
	return f, found, explainBadFile(part, err)
}

// open returns the plan's copy of a file, and reads the file on first use. Paths that lead to the same file get the
// same copy, because people link one settings file, or one folder of skills, into several clients.
func (p *Plan) open(path string) (*file, error) {
	target := realpath.Of(path)
	if i := slices.IndexFunc(p.files, func(f *file) bool { return f.target == target }); i >= 0 {
		return p.files[i], nil
	}
	f, err := readFile(path)
	if err != nil {
		return nil, err
	}
	p.files = append(p.files, f)
	return f, nil
}

func explainBadFile(p part, err error) error {
	if err == nil {
		return nil
	}
	return loop.Problemf("%s: %v", p.File, err).Fix("correct the file and try again; nothing was changed")
}

// add plans to install one file or settings entry, unless something is already in its place. It returns what it found
// in that place.
func (p *Plan) add(part part, result *Result) (presence, error) {
	f, found, err := p.find(part)
	if err != nil || found != absent {
		return found, err
	}
	result.addFile(f)
	err = part.addTo(f, p.ledger)
	return found, explainBadFile(part, err)
}

// remove plans the removal of one installed file or settings entry, but only if it is still as ralph wrote it.
func (p *Plan) remove(part part, result *Result) error {
	f, found, err := p.find(part)
	if err != nil || found != same {
		return err
	}
	result.addFile(f)
	err = part.removeFrom(f, p.ledger)
	return explainBadFile(part, err)
}

func (r *Result) addFile(f *file) {
	if !slices.Contains(r.Files, f.path) {
		r.Files = append(r.Files, f.path)
	}
}

func (p *Plan) changed() []*file {
	return slices.DeleteFunc(slices.Clone(p.files), func(f *file) bool { return f.planned == f.before })
}

// Diff returns the plan's changes as a unified diff.
func (p *Plan) Diff() string {
	var diff strings.Builder
	for _, f := range p.changed() {
		diff.WriteString(f.diff())
	}
	return diff.String()
}

// Apply carries the plan out. If one file cannot be written, the files that were already written are put back.
func (p *Plan) Apply() error {
	files := p.changed()
	for _, f := range files {
		p.ledger.noteMade(f.missingFolders()...)
	}
	if len(p.ledger.Records) > 0 {
		p.ledger.noteMade(p.ledgerFile.missingFolders()...)
	}
	p.ledgerFile.planned = p.ledger.content()
	if p.ledgerFile.planned != p.ledgerFile.before {
		files = append(files, p.ledgerFile)
	}

	err := writeAll(files)
	pruned := p.prune()
	if err != nil {
		return err
	}
	if pruned && p.ledgerFile.planned.exists {
		return p.ledgerFile.write(p.ledger.content()) // The ledger must no longer list the folders that were removed.
	}
	return nil
}

// writeAll gives each file its planned content. If a write fails, the files before it get their old content back.
func writeAll(files []*file) error {
	for i, f := range files {
		err := f.write(f.planned)
		if err == nil {
			continue
		}
		err = loop.Problemf("write %s: %v", f.path, err).
			Fix("make it writable, or see --dry-run for what to put there by hand")
		for _, written := range files[:i] {
			restoreErr := written.write(written.before)
			err = errors.Join(err, restoreErr)
		}
		return err
	}
	return nil
}

// prune removes the folders that `ralph install` created and that are empty. It reports whether it removed any.
func (p *Plan) prune() (pruned bool) {
	for _, path := range slices.Backward(slices.Clone(p.ledger.Made)) {
		if info, err := os.Lstat(path); err != nil || !info.IsDir() {
			continue
		}
		// os.Remove fails on a folder that is not empty, so only empty folders are removed here.
		if err := os.Remove(path); err == nil {
			pruned = p.ledger.forget(path)
		}
	}
	return pruned
}
