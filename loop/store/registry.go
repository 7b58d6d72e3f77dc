package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
)

// These files and folders, in a project's state folder, keep track of the project's loops.
const (
	loopsDir = "loops"
	// currentFile has the id of the loop that was started or resumed last.
	currentFile = "current"
	// liveDir has an empty file for each loop that has not been seen to end.
	// It lets ralph find the live loops without reading every journal.
	liveDir = "live"
)

// ErrNoLoop is the error of a command that needs a loop, in a project where no loop was ever started.
var ErrNoLoop = loop.Problemf("this project has no loop").Fix("start one with %s", loop.TermStart)

// NewID returns the id of a new loop. Ids sort by time, also within one second.
func NewID() string {
	at := Now()
	milliseconds := strconv.FormatInt(int64(at.Nanosecond()/1e6), 36)
	return at.Local().Format("20060102-150405-") + fmt.Sprintf("%02s", milliseconds) + strings.ToLower(rand.Text()[:2])
}

// IDs lists the project's loops, the newest first.
func (p *Project) IDs() []string {
	ids := namesIn(filepath.Join(p.dir, loopsDir))
	slices.Reverse(ids)
	return slices.DeleteFunc(ids, func(id string) bool { return !p.Has(id) })
}

func namesIn(dir string) []string {
	entries, _ := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// Has reports whether the project has a loop with exactly that id.
func (p *Project) Has(id string) bool {
	return id != "" && filepath.Base(id) == id && folder.Exists(p.Unshared(id).Journal.Path())
}

// shared returns the handle on a loop that all callers in this process share.
func (p *Project) shared(id string) *Loop {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.opened == nil {
		p.opened = map[string]*Loop{}
	}
	if p.opened[id] == nil {
		p.opened[id] = p.Unshared(id)
	}
	return p.opened[id]
}

// Named returns the loop whose id equals the parameter `name`. If there is none, it returns the loop whose id starts or
// ends with `name`. It is an error if no loop or several loops fit.
func (p *Project) Named(name string) (*Loop, error) {
	if p.Has(name) {
		return p.shared(name), nil
	}
	ids := slices.DeleteFunc(p.IDs(), func(id string) bool {
		return !strings.HasPrefix(id, name) && !strings.HasSuffix(id, name)
	})
	switch len(ids) {
	case 0:
		return nil, loop.Problemf("this project has no loop %q", name).Fix("`ralph loops` lists them")
	case 1:
		return p.shared(ids[0]), nil
	}
	return nil, loop.Problemf("%q fits the loops %s", name, loop.Abbreviate(ids)).Fix("give more of the id")
}

func (p *Project) currentID() (string, error) {
	id, err := os.ReadFile(filepath.Join(p.dir, currentFile))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", ErrNoLoop
	case err != nil:
		return "", loop.Problemf("the state folder cannot be read (%v)", err).
			Fix("correct its permissions, or set RALPH_STATE_DIR")
	}
	return strings.TrimSpace(string(id)), nil
}

// Unsettled returns the loops that may be live or in need of recovery, the newest first.
func (p *Project) Unsettled() []*Loop {
	ids := namesIn(filepath.Join(p.dir, liveDir))
	if current, err := p.currentID(); err == nil {
		ids = append(ids, current)
	}
	slices.Sort(ids)
	var loops []*Loop
	for _, id := range slices.Backward(slices.Compact(ids)) {
		// An id that belongs to no loop is skipped. A ralph process that was killed may have left such a file in
		// liveDir.
		if p.Has(id) {
			loops = append(loops, p.shared(id))
		}
	}
	return loops
}

// Live returns the states of the live loops, the newest first.
func (p *Project) Live() []loop.State {
	var live []loop.State
	for _, l := range p.Unsettled() {
		if s, err := l.Status(); err == nil && s.Status.Live() {
			live = append(live, s)
		}
	}
	return live
}

// Last returns the loop that was started or resumed last, or [ErrNoLoop].
func (p *Project) Last() (*Loop, error) {
	id, err := p.currentID()
	if err != nil {
		return nil, err
	}
	if p.Has(id) {
		return p.shared(id), nil
	}
	// The loop that currentFile names never began, or its journal was deleted. So the newest loop that exists is
	// returned instead.
	if ids := p.IDs(); len(ids) > 0 {
		return p.shared(ids[0]), nil
	}
	return nil, ErrNoLoop
}

// Choose returns the loop that a command should act on. It takes the first of these that exists:
//
//  1. the loop given by `name`
//  2. the loop in RALPH_LOOP_ID, which ralph sets for its agents
//  3. the newest live loop
//  4. the latest loop
//
// In cases 3 and 4, a loop of `ralph review` is chosen only if there is no other. In case 3, if several loops are live,
// Choose also returns them all in `rivals`.
func (p *Project) Choose(name string) (chosen *Loop, rivals []loop.State, err error) {
	if caller := p.Options.Getenv("RALPH_LOOP_ID"); name == "" && p.Has(caller) {
		name = caller
	}
	if name != "" {
		chosen, err = p.Named(name)
		return chosen, nil, err
	}
	live := p.Live()
	if builds := slices.DeleteFunc(slices.Clone(live), isReview); len(builds) > 0 {
		chosen = p.shared(builds[0].ID)
	} else if len(live) > 0 {
		chosen = p.shared(live[0].ID)
	} else {
		chosen, err = p.latestBuild()
	}
	if len(live) > 1 {
		rivals = live
	}
	return chosen, rivals, err
}

func isReview(s loop.State) bool { return s.Contract.Goal.Preset == loop.PresetReview }

func (p *Project) latestBuild() (*Loop, error) {
	last, err := p.Last()
	if err != nil {
		return nil, err
	}
	// An error from reading the loop's state is ignored, so that a loop with a damaged journal can still be chosen. The
	// command that acts on the loop then reports the damage.
	if s, _ := last.State(); !isReview(s) {
		return last, nil
	}
	if s, found := p.Latest(func(s loop.State) bool { return !isReview(s) }); found {
		return p.shared(s.ID), nil
	}
	return last, nil
}

// Latest returns the state of the newest loop for which the function `wanted` returns true.
func (p *Project) Latest(wanted func(loop.State) bool) (loop.State, bool) {
	for _, id := range p.IDs() {
		if s, err := p.Unshared(id).State(); err == nil && wanted(s) {
			return s, true
		}
	}
	return loop.State{}, false
}

// MarkLive makes l the project's latest loop, and adds it to the loops that may be live.
func (p *Project) MarkLive(l *Loop) error {
	p.tag()
	ids := []string{l.ID}
	// The project's other live loops are recorded as live too. One of them may come from an older release, which
	// recorded only the latest loop, and ralph would lose track of it once the new loop is the latest.
	for _, s := range p.Live() {
		ids = append(ids, s.ID)
	}
	for _, id := range ids {
		if err := folder.Folder(p.dir).WriteData(liveDir+"/"+id, nil); err != nil {
			return fmt.Errorf("record the loop: %w", err)
		}
	}
	if err := writeDurably(filepath.Join(p.dir, currentFile), []byte(l.ID+"\n")); err != nil {
		return fmt.Errorf("record the loop: %w", err)
	}
	return nil
}

// MarkSettled removes a loop from the loops that may be live.
func (p *Project) MarkSettled(id string) { _ = os.Remove(filepath.Join(p.dir, liveDir, id)) }
