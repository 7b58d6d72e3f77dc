package ui

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/report"
	"ralph/loop/testrun"
)

// LiveOptions says what live output shows.
type LiveOptions struct {
	// Stream shows what the agent does, and not only what ralph makes of it.
	Stream bool
	// Workers above one puts the worker's number before each of its lines.
	Workers int
}

// Live shows a loop as it runs. It is safe for concurrent use.
type Live struct {
	screen  *Screen
	options LiveOptions

	mu      sync.Mutex
	meter   report.Meter
	workers map[int]*trail
	// undone is the last edit shown as undone in this turn.
	undone loop.Undo
	// look, tag and lines belong to the event being shown.
	look  Look
	tag   string
	lines []string
	// flusher is set while lines wait for it.
	flusher *time.Timer
}

// flushDelay is how long an agent's lines may wait, so that a fast stream costs few writes.
const flushDelay = 30 * time.Millisecond

// NewLive returns a Live that prints to screen.
func NewLive(screen *Screen, options LiveOptions) *Live {
	return &Live{screen: screen, options: options, workers: map[int]*trail{}}
}

// Close prints whatever is still waiting.
func (v *Live) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.flusher != nil {
		v.flusher.Stop()
		v.flusher = nil
	}
	v.screen.flush()
}

// noWorker stands for the loop as a whole.
const noWorker = -1

// Join begins the output of a process that has just started or continued a loop.
func (v *Live) Join(state loop.State) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.begin(noWorker)
	v.tell(info, "Loop "+state.ID)
	if !state.Baselined {
		v.checking(state, loop.WhenClaim)
	}
	v.screen.print(v.lines...)
}

func (v *Live) begin(worker int) {
	v.look, v.tag, v.lines = v.screen.Look(), "", v.lines[:0]
	if v.options.Workers > 1 && worker != noWorker {
		v.tag = fmt.Sprintf("[%d] ", worker+1)
	}
}

func (v *Live) add(k kind, text string) { v.lines = v.look.draw(v.lines, line{v.tag, k, text}) }

// tell adds one of ralph's own lines, with the facts that are known as its remark.
func (v *Live) tell(k kind, text string, facts ...string) {
	text = report.OneLine(text)
	if remark := report.OneLine(report.Join("; ", facts...)); remark != "" {
		text += "  (" + remark + ")"
	}
	v.add(k, text)
}

// Event shows an event of the journal. State is that after it.
func (v *Live) Event(state loop.State, e loop.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	metric, _ := v.meter.Add(state.Contract, e)
	v.begin(workerOf(e))
	switch {
	case report.IsBookkeeping(e):
	case e.Ended != nil: // the closing summary follows
	case e.Undid != nil:
		if e.Undid.Path != v.undone.Path || e.Undid.Why != v.undone.Why {
			v.tell(doubt, report.Describe(e))
		}
		v.undone = *e.Undid
	case e.Checked != nil:
		v.checked(state, *e.Checked)
	case e.Began != nil:
		v.began(state, e)
	case e.Ran != nil && e.Ran.Role == loop.RoleCritic && e.Ran.Ending.Kind == loop.Finished:
	case e.Ran != nil && e.Ran.Role != loop.RoleCritic && awaitsVerdict(state, *e.Ran):
		w := state.Workers[e.Ran.Worker]
		v.checking(state, state.WhenOf(w.Turn.Task, w.MayLand()))
	case e.Judged != nil:
		v.judged(*e.Judged, metric)
	default:
		v.tell(kindOf(toneOf(e)), report.Describe(e))
	}
	v.screen.print(v.lines...)
}

// awaitsVerdict reports whether the run will be judged, and the verdict will say whatever went wrong.
func awaitsVerdict(state loop.State, run loop.Run) bool {
	return state.Workers[run.Worker].Run != nil && run.Ending.Kind != loop.Capped
}

func workerOf(e loop.Event) int {
	switch {
	case e.Began != nil:
		return e.Began.Worker
	case e.Claimed != nil:
		return e.Claimed.Worker
	case e.Ran != nil:
		return e.Ran.Worker
	case e.Referred != nil:
		return e.Referred.Worker
	case e.Judged != nil:
		return e.Judged.Turn.Worker
	case e.Shelved != nil:
		return e.Shelved.Worker
	}
	return noWorker
}

// checking explains the silence while gates run.
func (v *Live) checking(state loop.State, when loop.When) {
	if n := len(state.Contract.GatesAt(when)); n > 0 {
		v.tell(info, "Running "+loop.Plural(n, "gate"))
	}
}

func (v *Live) checked(state loop.State, check loop.Check) {
	if check.Final && (len(check.Relapses) > 0 || !state.Contract.HasEndGates()) {
		v.relapses(check.Relapses)
		return
	}
	when := "on the project as it stands"
	if check.Final {
		when = "on the finished work"
	} else if state.Turns == 0 {
		when = "baseline"
	}
	for _, result := range check.Gates {
		v.gate(result, when)
	}
	if len(check.Ticked) > 0 {
		v.tell(good, "Ticked "+strings.Join(check.Ticked, ", "))
	}
}

func (v *Live) relapses(relapses []loop.Relapse) {
	if len(relapses) == 0 {
		v.tell(good, "The closed tasks' own checks still pass")
	}
	for _, relapse := range relapses {
		v.gate(relapse.Gate, "on the finished work")
		v.tell(doubt, "Open again: "+report.Name(relapse.Task, relapse.Title))
	}
}

func (v *Live) began(state loop.State, e loop.Event) {
	turn, contract := *e.Began, state.Contract
	delete(v.workers, turn.Worker)
	v.undone = loop.Undo{}
	title, fallback := report.Name(turn.Task, turn.Title), ""
	if turn.Role() == loop.RoleWorker {
		count := report.TurnName(turn)
		if limit := contract.Limits.Iterations; limit > 0 {
			count += fmt.Sprintf(" of %d", limit)
		}
		title = count + ": " + title
	}
	if turn.Agent > 0 && turn.Agent < len(contract.Agents) {
		fallback = contract.Agents[turn.Agent].String()
	}
	v.lines = append(v.lines, "")
	v.tell(heading, title, report.Join(", ", fallback, e.At.Local().Format("15:04")))
}

// gateLines is how many lines of a red gate's output are shown: from the first failed test, or else the last ones.
const gateLines = 6

func (v *Live) gate(result loop.GateResult, when string) {
	v.tell(kindOf(report.GateTone(result)), loop.Headline(result.Command), report.GateVerdict(result), report.Duration(result.Wall), when)
	if result.Passed {
		return
	}
	lines := strings.FieldsFunc(result.Output, func(r rune) bool { return r == '\n' })
	first := max(len(lines)-gateLines, 0)
	if i := slices.IndexFunc(lines[:first], func(text string) bool { return testrun.IsFailure(strings.TrimSpace(text)) }); i >= 0 {
		first = i
	}
	for _, text := range lines[first:min(first+gateLines, len(lines))] {
		v.add(quoted, flat(text))
	}
	if len(lines) > gateLines && result.Log != "" {
		v.add(quoted, "… all of it is in "+report.OneLine(result.Log))
	}
}

func (v *Live) judged(j loop.Judgement, metric report.Metric) {
	for _, result := range j.Gates {
		v.gate(result, "")
	}
	if j.Proof.Grade != "" {
		v.tell(good, report.Capital(j.Proof.String()))
	}
	doubts, rest := few(j.Doubts)
	for _, text := range doubts {
		v.tell(doubt, "Doubt: "+text)
	}
	if rest != "" {
		v.add(quoted, rest)
	}
	if j.Critique != nil && j.Critique.Approved { // a rejection is the verdict's reason
		v.tell(good, report.Join(": ", "The critic approved", loop.Headline(j.Critique.Reasons)))
	}
	if j.Question != "" && !j.Blocked {
		v.tell(doubt, "The agent asked: "+j.Question)
	}
	wall, tools, changed, commit := "", "", report.Diffstat(j.Stat), ""
	if calls := metric.ToolCalls(); calls > 0 {
		if tools = loop.Plural(calls, "tool call"); *metric.ToolErrors > 0 {
			tools += ", " + loop.Plural(*metric.ToolErrors, "error")
		}
	}
	if metric.WallSeconds > 0 { // zero if another process saw the rest of the turn
		wall = report.Duration(metric.Wall())
	}
	if !j.Changed {
		changed = "no change"
	} else if j.Plan != "" { // which no diffstat counts
		changed = "the plan changed"
	}
	if j.Commit != "" {
		commit = "commit " + report.Short(j.Commit)
	}
	v.tell(kindOf(report.OutcomeTone(j.Outcome)), report.TurnName(j.Turn)+" "+report.Verdict(j),
		wall, report.Cost(metric.CostUSD), report.Tokens(metric.Usage()), tools, changed, commit)
}
