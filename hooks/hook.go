package hooks

import (
	"context"
	"io"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/report"
)

// Hook is one call of `ralph hook AGENT EVENT`.
type Hook struct {
	Agent string
	Event Event
	// Scope says whether the hook that made the call was installed for the user or for the project. It tells the two
	// hooks apart when both exist.
	Scope string
	// Dir is the project's root. It is set only in the hook that a runner gives its own agent. An installed hook finds
	// the project from its payload.
	Dir    string
	Getenv func(string) string

	// Open returns the project that holds dir. It must be cheap, because it runs at the start of every session.
	Open func(dir string) (*control.Project, error)
	// Draft prepares the contract and settings of a loop from `arguments`, which is the text after /ralph:loop. The
	// command was typed in the folder `dir`. The result `fresh` says that the user has asked to start afresh, and not
	// to continue an earlier loop.
	Draft func(ctx context.Context, p *control.Project, dir, arguments string) (d draft.Draft, fresh bool, err error)
	// Limits parses the text after /ralph:resume. It returns a function that changes a loop's limits to those that the
	// text gives.
	Limits func(l *control.Loop, arguments string) (func(loop.Limits) loop.Limits, error)
}

// Run reads the agent's payload from the reader `in`, and writes ralph's decision to `out`. If ralph has no decision,
// Run writes nothing, unless the CLI always needs a reply.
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
	if err != nil || c.fromOtherCLI {
		return err
	}
	a, err := h.answer(ctx, d, c)
	if err != nil {
		return err
	}
	a.notice = report.Clean(a.notice)
	return d.write(out, binding, a)
}

func (h Hook) answer(ctx context.Context, d dialect, c call) (answer, error) {
	// If ralph itself has started the agent, only the pre-tool hook acts. The other hooks do nothing, so that the agent
	// can stop normally.
	if id := h.Getenv("RALPH_LOOP_ID"); id != "" {
		if h.Event != PreTool {
			return answer{}, nil
		}
		return guard{h, c}.checkForRunner(ctx, id)
	}
	// A subagent's tool calls are guarded, but its prompts and stops do not belong to the loop.
	if c.conversation == "" || c.subagent && h.Event != PreTool {
		return answer{}, nil
	}

	r := &request{Hook: h, call: c, dialect: d}
	if err := r.loadSession(); err != nil {
		return answer{}, err
	}
	switch {
	case h.Event == Prompt:
		return r.onPrompt(ctx)
	case h.Event == Start:
		return r.onStart()
	case h.Event == End:
		return r.interrupt(ctx, "its conversation was closed")
	case !r.drivesLoop():
		return answer{}, nil
	case h.Event == PreTool:
		return r.onPreTool(ctx)
	case h.Event == Response:
		r.session.Response = loop.Excerpt(c.message, maxMessage)
		return answer{}, r.session.save()
	}
	return r.onStop(ctx)
}
