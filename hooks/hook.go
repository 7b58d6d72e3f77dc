package hooks

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/report"
	"ralph/loop/store"
)

// Hook is one call of `ralph hook AGENT EVENT`.
type Hook struct {
	Agent string
	Event Event
	// Scope names the installation that made the call, should there be two.
	Scope string
	// Dir is the project, in the hook that a runner gives its agent. Any other finds it from the payload.
	Dir    string
	Getenv func(string) string

	// Open returns the project that holds dir. It must be cheap.
	Open func(dir string) (*control.Project, error)
	// Draft works out a hook loop from the text after /ralph:loop, typed in dir.
	// Fresh says that it replaces a live loop.
	Draft func(ctx context.Context, p *control.Project, dir, arguments string) (d draft.Draft, fresh bool, err error)
	// Limits returns what the text after /ralph:resume makes of a loop's limits.
	Limits func(l *control.Loop, arguments string) (func(loop.Limits) loop.Limits, error)
}

// request is a hook call that has been read.
type request struct {
	Hook
	call
	dialect dialect
	session *session
}

// Run reads the agent's payload from in and writes ralph's decision, if it has one, to out.
func (h Hook) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	d, err := lookup(h.Agent)
	if err != nil {
		return err
	}
	binding, err := d.binding(h.Event)
	if err != nil {
		return err
	}
	c, err := d.read(in, h.Getenv)
	if err != nil || c.foreign {
		return err
	}
	a, err := (&request{Hook: h, call: c, dialect: d}).answer(ctx)
	if err != nil {
		return err
	}
	a.notice = report.Clean(a.notice)
	return d.write(out, binding, a)
}

func (r *request) answer(ctx context.Context) (_ answer, err error) {
	if id := r.Getenv("RALPH_LOOP_ID"); id != "" {
		return r.spawned(ctx, id)
	}
	// A subagent's tools are guarded, but its prompts and stops are not the loop's.
	if r.conversation == "" || r.subagent && r.Event != PreTool {
		return answer{}, nil
	}
	if err := r.loadSession(); err != nil {
		return answer{}, err
	}
	switch {
	case r.Event == Prompt:
		return r.prompted(ctx)
	case r.Event == Start:
		return r.greet()
	case r.Event == End:
		return r.letGo(ctx, "its conversation was closed")
	case !r.drives():
		return answer{}, nil
	case r.Event == PreTool:
		return r.guard(ctx)
	case r.Event == Response:
		r.session.Response = loop.Excerpt(r.message, maxMessage)
		return answer{}, r.session.save()
	}
	return r.stopped(ctx)
}

func (r *request) loadSession() error {
	stateDir, err := store.StateDir(r.Getenv)
	if err == nil {
		r.session, err = loadSession(stateDir, r.conversation)
	}
	return err
}

// drives reports whether the conversation has a loop, and this installation's hooks move it.
func (r *request) drives() bool { return r.session.Loop != "" && r.session.Scope == r.Scope }

// project is that of the conversation's loop, wherever the agent has gone since; else the one it is in.
func (r *request) project() (*control.Project, error) {
	return r.Open(cmp.Or(r.session.Project, r.Dir, r.dir))
}

// owned returns the conversation's loop. It is nil if that has ended or been deleted.
func (r *request) owned() (*control.Loop, loop.State, error) {
	if r.session.Loop == "" {
		return nil, loop.State{}, nil
	}
	p, err := r.project()
	if err != nil || !p.Has(r.session.Loop) {
		return nil, loop.State{}, err
	}
	l, err := p.Loop(r.session.Loop)
	if err != nil {
		return nil, loop.State{}, err
	}
	s, err := l.Status()
	if err != nil || !s.Status.Live() {
		return nil, s, err
	}
	return l, s, nil
}

// greet tells a session that starts, or has been compacted, about its own loop, or else the project's live one.
func (r *request) greet() (answer, error) {
	if l, s, _ := r.owned(); l != nil {
		return answer{notice: status(s), context: cmp.Or(r.session.Prompt, status(s))}, nil
	}
	p, err := r.project()
	if err != nil {
		return answer{}, err
	}
	s, err := p.Status("")
	if err != nil || !s.Status.Live() {
		return answer{}, err
	}
	advice := "This conversation does not drive it."
	if s.Contract.WorksInPlace() {
		advice += " Pause it with `ralph pause` before editing the project's files."
	}
	return answer{notice: status(s), context: status(s) + "\n" + advice}, nil
}

// status is where a loop stands, in a few lines.
func status(s loop.State) string {
	sum := s.Summary(time.Now())
	if sum.State == loop.StatusNone {
		return "ralph: this project has no loop."
	}
	progress := fmt.Sprintf("iteration %d", sum.Iteration)
	if sum.MaxIterations > 0 {
		progress += fmt.Sprintf(" of %d", sum.MaxIterations)
	}
	if s.Contract.Goal.List != "" {
		progress += fmt.Sprintf(", %d of %s done", sum.Tasks.Done, loop.Plural(sum.Tasks.Total, "task"))
	}
	lines := []string{
		fmt.Sprintf("ralph: %s (%s).", strings.TrimSuffix(report.Ending(sum.State, sum.Reason), "."), progress),
		fmt.Sprintf("Loop %s: %s", sum.ID, report.Goal(s.Contract.Goal)),
	}
	for _, gate := range s.Gates {
		lines = append(lines, gate.String())
	}
	return report.Clean(strings.Join(lines, "\n"))
}
