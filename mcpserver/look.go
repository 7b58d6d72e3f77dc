package mcpserver

import (
	"context"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"ralph/loop"
	"ralph/loop/changeset"
	"ralph/loop/control"
	"ralph/loop/repo"
	"ralph/loop/report"
	"ralph/loop/store"
)

// loopLine is one of a project's loops.
type loopLine struct {
	ID     string      `json:"id"`
	Goal   string      `json:"goal"`
	State  loop.Status `json:"state"`
	Tasks  loop.Counts `json:"tasks"`
	Branch string      `json:"branch,omitempty"`
	Merged bool        `json:"merged"`
}

func (c call) loops(context.Context, loopArgs) (result, error) {
	r, err := c.now()
	r.Loops, r.Next = []loopLine{}, ""
	states := c.project.Loops()
	// The live ones must not be what is left out.
	slices.SortStableFunc(states, func(a, b loop.State) int { return rank(a) - rank(b) })
	for _, s := range states {
		sum, longer := s.Summary(s.UpdatedAt), r
		line := loopLine{s.ID, report.Goal(s.Contract.Goal), sum.State, sum.Tasks, sum.Branch, sum.Merged}
		longer.Loops = append(longer.Loops, line)
		if !longer.fits() {
			r.More = true
			break
		}
		r = longer
	}
	return r, err
}

func rank(s loop.State) int {
	if s.Status.Live() {
		return 0
	}
	return 1
}

// fits reports whether the result can be sent whole.
func (r result) fits() bool { return size(toolResult(r, r)) <= maxResult }

// workLine is what a loop has done about one task.
type workLine struct {
	ID       string          `json:"id"`
	Title    string          `json:"title"`
	Standing report.Standing `json:"standing"`
	Proof    loop.Grade      `json:"proof,omitempty"`
	Doubts   int             `json:"doubts,omitempty"`
}

// Bounds on what the first page of ralph_diff says about the tasks.
const (
	maxWorkLines = 15
	maxDetails   = 1800
)

func (c call) diff(ctx context.Context, args diffArgs) (result, error) {
	l, err := c.project.Loop(c.loop)
	if err != nil {
		return result{}, err
	}
	set, err := l.Changes(ctx, args.Task)
	if err != nil {
		return result{}, err
	}
	r, err := c.shown(l.Status())
	if err != nil {
		return result{}, err
	}
	r.Gates, r.Workers, r.Questions, r.Cursor = nil, nil, nil, &args.Cursor
	if args.Path != "" {
		return c.patchPage(ctx, r, set.Within(args.Path))
	}
	if args.Cursor == 0 {
		if err := describeWork(l, args.Task, &r); err != nil {
			return result{}, err
		}
	}
	return filesPage(r, control.FilesOf(set)), nil
}

// describeWork gives r the details of one task, or else a line for those that most need a person.
func describeWork(l *control.Loop, task string, r *result) error {
	account, err := l.Report()
	for _, work := range account.ByNeed() {
		switch {
		case task == "" && len(r.Work) < maxWorkLines:
			r.Work = append(r.Work, workLine{work.ID, loop.Excerpt(work.Title, 60), work.Standing, work.Proof, len(work.Doubts)})
		case task == work.ID:
			var lines []string
			for _, detail := range work.Details() {
				lines = append(lines, detail.Label+": "+strings.Join(detail.Lines, "; "))
			}
			r.Details = loop.Excerpt(strings.Join(lines, "\n"), maxDetails)
		}
	}
	return err
}

func filesPage(r result, files []report.File) result {
	r.Files, r.Next = []report.File{}, "Call ralph_diff with a path for the diff of that file or folder, or with . for all."
	for _, file := range files[min(*r.Cursor, int64(len(files))):] {
		longer := r
		longer.Files, longer.More = append(longer.Files, file), true
		if len(r.Files) > 0 && !longer.fits() {
			r.More = true
			break
		}
		r.Files = longer.Files
		*r.Cursor++
	}
	return r
}

// maxPatch bounds the diff of one file that can be paged through.
const maxPatch = 4 << 20

func (c call) patchPage(ctx context.Context, r result, set changeset.Set) (result, error) {
	if len(set.Files) == 0 {
		return result{}, loop.Problemf("nothing has changed at that path").Fix("leave out `path` to see the files")
	}
	// Only the page is held, with enough after it to tell whether there is more.
	skip, page := int(*r.Cursor), ""
	err := set.EachPatch(ctx, maxPatch, func(patch repo.FilePatch) {
		if len(page) > maxResult {
			return
		}
		text := c.project.Secrets().Mask(report.Clean(patch.Text))
		if patch.Cut {
			text += "\n(The rest of this file's diff is left out. `ralph diff` has it.)\n"
		}
		page, skip = page+text[min(skip, len(text)):], max(skip-len(text), 0)
	})
	r.Next, r.More = "", true
	end := min(len(page), maxResult/2)
	for ; end > 0; end = end * 9 / 10 {
		for end < len(page) && !utf8.RuneStart(page[end]) {
			end++
		}
		if r.Diff = page[:end]; r.fits() || end < 100 {
			break
		}
	}
	if line := strings.LastIndexByte(r.Diff, '\n'); line >= 0 && end < len(page) {
		r.Diff = r.Diff[:line+1]
	}
	r.More = len(r.Diff) < len(page)
	*r.Cursor += int64(len(r.Diff))
	return r, err
}

// redGate is a gate that fails, with the end of its output.
type redGate struct {
	Command string `json:"command"`
	Output  string `json:"output"`
}

// Bounds on what a result shows of what is going on.
const (
	maxRedGates      = 2
	maxGateOutput    = 600
	maxActivityLines = 8
	maxActivityLine  = 160
)

func redGates(results []loop.GateResult) []redGate {
	var red []redGate
	for _, gate := range results {
		if !gate.Passed && gate.Output != "" && len(red) < maxRedGates {
			red = append(red, redGate{loop.Headline(gate.Command), loop.Excerpt(report.Clean(gate.Output), maxGateOutput)})
		}
	}
	return red
}

// activity returns the last lines of what a runner is doing now: a build's steps, or an agent's tool calls.
func (c call) activity(s loop.State) []string {
	l, err := c.project.Loop(s.ID)
	if err != nil || s.Status != loop.StatusRunning || s.Contract.Driver != loop.DriverRunner {
		return nil
	}
	if !s.Baselined && s.Contract.Sandboxed {
		return lastLines(l.Runs, store.SandboxLog)
	}
	return lastLines(l.Runs, store.ActivityLog)
}

func lastLines(runs *store.RunFiles, name string) []string {
	const window = 8 << 10
	file, err := runs.Open(name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	_, _ = file.Seek(-window, io.SeekEnd) // a shorter file is read from its start
	data, _ := io.ReadAll(io.LimitReader(file, window))
	var lines []string
	for line := range strings.Lines(string(data)) {
		if line = report.OneLine(line); line != "" {
			lines = append(lines, line)
		}
	}
	lines = lines[max(len(lines)-maxActivityLines, 0):]
	for i, line := range lines {
		lines[i] = report.OneLine(loop.Excerpt(line, maxActivityLine))
	}
	return lines
}
