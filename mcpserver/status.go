package mcpserver

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/report"
	"ralph/loop/store"
)

func showStatus(ctx context.Context, c call, args statusArgs) (result, error) {
	s, err := c.project.Status(c.loopID)
	if err == nil && args.WaitSeconds > 0 && (s.ID == "" || s.Status.Live()) {
		before := s
		changed := func(now loop.State) bool {
			return now.ID != before.ID || now.Status != before.Status || !now.UpdatedAt.Equal(before.UpdatedAt)
		}
		s, err = c.awaitState(ctx, s.ID, time.Duration(min(args.WaitSeconds, 60))*time.Second, changed)
	}

	r, err := c.stateResult(s, err)
	r.Activity = c.project.activity(s)
	r.RedGates = redGates(s.Gates)
	if j := c.project.turns.peek(); j != nil && (!j.finished() || !j.isStale(c.project)) {
		r.Checking = !j.finished()
		r.Next = "Call " + j.tool + " again with the same arguments to get its result."
	}
	return r, err
}

// These constants limit how much a result shows of failed gates and of a runner's activity.
const (
	maxRedGates      = 2
	maxGateOutput    = 600
	maxActivityLines = 8
	maxActivityLine  = 160
)

// redGate is a gate that fails, with the end of its output.
type redGate struct {
	Command string `json:"command"`
	Output  string `json:"output"`
}

func redGates(results []loop.GateResult) []redGate {
	var red []redGate
	for _, gate := range results {
		if !gate.Passed && gate.Output != "" && len(red) < maxRedGates {
			output := loop.Excerpt(report.Clean(gate.Output), maxGateOutput)
			red = append(red, redGate{Command: loop.Headline(gate.Command), Output: output})
		}
	}
	return red
}

// activity returns the last lines of the log that shows what ralph's runner is doing: the steps of the sandbox's build,
// or an agent's tool calls. It returns nil unless the loop is running and a runner drives it.
func (p *project) activity(s loop.State) []string {
	l, err := p.Loop(s.ID)
	if err != nil || s.Status != loop.StatusRunning || s.Contract.Driver != loop.DriverRunner {
		return nil
	}
	if !s.Baselined && s.Contract.Sandboxed {
		return lastLines(l.Runs, store.SandboxLog)
	}
	return lastLines(l.Runs, store.ActivityLog)
}

// lastLines returns the last few lines of a log file in the loop's folder under .ralph/runs. It skips blank lines, and
// cuts each other line to about maxActivityLine bytes.
func lastLines(runs *store.RunFiles, name string) []string {
	const window = 8 << 10
	file, err := runs.Open(name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	_, _ = file.Seek(-window, io.SeekEnd) // If the file is shorter, the seek fails and the whole file is read.
	data, _ := io.ReadAll(io.LimitReader(file, window))
	var lines []string
	for line := range strings.Lines(string(data)) {
		line = report.OneLine(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	lines = lines[max(len(lines)-maxActivityLines, 0):]
	for i, line := range lines {
		lines[i] = report.OneLine(loop.Excerpt(line, maxActivityLine))
	}
	return lines
}

// loopLine is one entry in the result of ralph_loops.
type loopLine struct {
	ID     string      `json:"id"`
	Goal   string      `json:"goal"`
	State  loop.Status `json:"state"`
	Tasks  loop.Counts `json:"tasks"`
	Branch string      `json:"branch,omitempty"`
	Merged bool        `json:"merged"`
}

func listLoops(_ context.Context, c call, _ loopArgs) (result, error) {
	r, err := c.currentResult()
	r.Loops = []loopLine{}
	r.Next = ""

	// Live loops come first, so that they are still listed when the result is cut short.
	states := c.project.Loops()
	slices.SortStableFunc(states, func(a, b loop.State) int { return liveFirst(a) - liveFirst(b) })
	for _, s := range states {
		summary := s.Summary(s.UpdatedAt)
		longer := r
		longer.Loops = append(longer.Loops, loopLine{
			ID:     s.ID,
			Goal:   report.Goal(s.Contract.Goal),
			State:  summary.State,
			Tasks:  summary.Tasks,
			Branch: summary.Branch,
			Merged: summary.Merged,
		})
		if !longer.fits() {
			r.More = true
			break
		}
		r = longer
	}
	return r, err
}

// liveFirst is a sort key that puts live loops before loops that have ended.
func liveFirst(s loop.State) int {
	if s.Status.Live() {
		return 0
	}
	return 1
}
