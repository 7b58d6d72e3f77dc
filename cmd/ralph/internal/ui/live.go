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
	// Stream makes the output include the agent's messages and tool calls. Without it, only ralph's own messages are
	// shown.
	Stream bool
	// Workers is the number of workers. If there are several, each line begins with its worker's number.
	Workers int
}

// Live shows a loop as it runs. It is safe for concurrent use.
type Live struct {
	screen  *Screen
	options LiveOptions

	mu      sync.Mutex
	meter   report.Meter
	workers map[int]*agentStream
	// lastUndo is the latest edit that ralph has undone in this turn. If the same file is restored again for the same
	// reason, no second line is printed.
	lastUndo loop.Undo
	// look, workerTag and lines hold temporary values for the event that is being shown: what the screen can display,
	// the prefix with the worker's number, and the lines to print. startEvent resets them.
	look      Look
	workerTag string
	lines     []string
	// flusher is the timer that will print the agent's queued lines. It is nil while no lines are queued.
	flusher *time.Timer
}

// flushDelay is how long an agent's lines may stay queued, so that fast output is printed in few writes.
const flushDelay = 30 * time.Millisecond

// NewLive returns a Live that prints to screen.
func NewLive(screen *Screen, options LiveOptions) *Live {
	return &Live{screen: screen, options: options, workers: map[int]*agentStream{}}
}

// Close prints the lines that are still queued. The Live can be used again afterwards.
func (v *Live) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.flusher != nil {
		v.flusher.Stop()
		v.flusher = nil
	}
	v.screen.flush()
}

// noWorker is used in place of a worker's index when an event concerns the whole loop.
const noWorker = -1

// Join prints the opening lines when this process starts or continues a loop. They give the loop's id, and say that the
// gates are running if the loop has no baseline yet.
func (v *Live) Join(state loop.State) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.startEvent(noWorker)
	v.addOwn(lineInfo, "Loop "+state.ID)
	if !state.Baselined {
		v.announceGates(state, loop.WhenClaim)
	}
	v.screen.print(v.lines...)
}

func (v *Live) startEvent(worker int) {
	v.look = v.screen.Look()
	v.lines = v.lines[:0]
	v.workerTag = ""
	if v.options.Workers > 1 && worker != noWorker {
		v.workerTag = fmt.Sprintf("[%d] ", worker+1)
	}
}

func (v *Live) add(k lineKind, text string) {
	v.lines = v.look.draw(v.lines, line{v.workerTag, k, text})
}

// addOwn adds a line with a message from ralph itself, as opposed to the agent. Any `facts` that are not empty follow
// the text in parentheses.
func (v *Live) addOwn(k lineKind, text string, facts ...string) {
	text = report.OneLine(text)
	if remark := report.OneLine(report.Join("; ", facts...)); remark != "" {
		text += "  (" + remark + ")"
	}
	v.add(k, text)
}

// Event prints the lines that describe one event of the journal. Some events, such as ralph's own bookkeeping, print
// nothing. The parameter `state` is the loop's state after the event.
func (v *Live) Event(state loop.State, e loop.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	metric, _ := v.meter.Add(state.Contract, e)
	v.startEvent(workerOf(e))
	switch {
	case report.IsBookkeeping(e):
	case e.Ended != nil:
		// Nothing is printed when the loop ends (the case above), because the closing summary says how it ended.
	case e.Undid != nil:
		if e.Undid.Path != v.lastUndo.Path || e.Undid.Why != v.lastUndo.Why {
			v.addOwn(lineDoubt, report.Describe(e))
		}
		v.lastUndo = *e.Undid
	case e.Checked != nil:
		v.showCheck(state, *e.Checked)
	case e.Began != nil:
		v.showTurnStart(state, e)
	case e.Ran != nil && e.Ran.Role == loop.RoleCritic && e.Ran.Ending.Kind == loop.Finished:
		// Nothing is printed when the critic finishes normally (the case above). Its verdict is shown later, with the
		// turn's judgement.
	case e.Ran != nil && e.Ran.Role != loop.RoleCritic && awaitsVerdict(state, *e.Ran):
		w := state.Workers[e.Ran.Worker]
		v.announceGates(state, state.WhenOf(w.Turn.Task, w.MayLand()))
	case e.Judged != nil:
		v.showJudgement(*e.Judged, metric)
	default:
		v.addOwn(kindOf(toneOf(e)), report.Describe(e))
	}
	v.screen.print(v.lines...)
}

// awaitsVerdict reports whether ralph will go on to judge the agent's run that has just ended. If so, the live output
// need not say how the run ended, because the judgement will report any problem.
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

// announceGates adds a line that says how many gates are about to run, so that the silence while they run is not
// mistaken for a hang. The parameter `when` selects the gates that are due. If none is due, no line is added.
func (v *Live) announceGates(state loop.State, when loop.When) {
	if n := len(state.Contract.GatesAt(when)); n > 0 {
		v.addOwn(lineInfo, "Running "+loop.Plural(n, "gate"))
	}
}

func (v *Live) showCheck(state loop.State, check loop.Check) {
	if check.Final && (len(check.Relapses) > 0 || !state.Contract.HasEndGates()) {
		v.showRelapses(check.Relapses)
		return
	}
	when := "on the project as it stands"
	if check.Final {
		when = "on the finished work"
	} else if state.Turns == 0 {
		when = "baseline"
	}
	for _, result := range check.Gates {
		v.showGate(result, when)
	}
	if len(check.Ticked) > 0 {
		v.addOwn(lineGood, "Ticked "+strings.Join(check.Ticked, ", "))
	}
}

// showRelapses shows the tasks that were done but are open again, because their own `verify` commands fail on the
// loop's finished work. If there are none, it says so.
func (v *Live) showRelapses(relapses []loop.Relapse) {
	if len(relapses) == 0 {
		v.addOwn(lineGood, "The closed tasks' own checks still pass")
	}
	for _, relapse := range relapses {
		v.showGate(relapse.Gate, "on the finished work")
		v.addOwn(lineDoubt, "Open again: "+report.Name(relapse.Task, relapse.Title))
	}
}

func (v *Live) showTurnStart(state loop.State, e loop.Event) {
	turn, contract := *e.Began, state.Contract
	delete(v.workers, turn.Worker)
	v.lastUndo = loop.Undo{}

	title := report.Name(turn.Task, turn.Title)
	if turn.Role() == loop.RoleWorker {
		count := report.TurnName(turn)
		if limit := contract.Limits.Iterations; limit > 0 {
			count += fmt.Sprintf(" of %d", limit)
		}
		title = count + ": " + title
	}
	fallback := ""
	if turn.Agent > 0 && turn.Agent < len(contract.Agents) {
		fallback = contract.Agents[turn.Agent].String()
	}
	v.lines = append(v.lines, "")
	v.addOwn(lineHeading, title, report.Join(", ", fallback, e.At.Local().Format("15:04")))
}

// gateLines is how many lines of a failed gate's output are shown. The excerpt begins at the first failed test. If the
// output names no failed test, the excerpt is the end of the output.
const gateLines = 6

func (v *Live) showGate(result loop.GateResult, when string) {
	v.addOwn(kindOf(report.GateTone(result)), loop.Headline(result.Command),
		report.GateVerdict(result), report.Duration(result.Wall), when)
	if result.Passed {
		return
	}

	lines := strings.FieldsFunc(result.Output, func(r rune) bool { return r == '\n' })
	first := max(len(lines)-gateLines, 0)
	isFailure := func(text string) bool { return testrun.IsFailure(strings.TrimSpace(text)) }
	if i := slices.IndexFunc(lines[:first], isFailure); i >= 0 {
		first = i
	}
	for _, text := range lines[first:min(first+gateLines, len(lines))] {
		v.add(lineQuoted, cleanLine(text))
	}
	if len(lines) > gateLines && result.Log != "" {
		v.add(lineQuoted, "… all of it is in "+report.OneLine(result.Log))
	}
}

func (v *Live) showJudgement(j loop.Judgement, metric report.Metric) {
	for _, result := range j.Gates {
		v.showGate(result, "")
	}
	if j.Proof.Unmentioned {
		v.addOwn(lineDoubt, report.Capital(j.Proof.String()))
	} else if j.Proof.Grade != "" {
		v.addOwn(lineGood, report.Capital(j.Proof.String()))
	}
	doubts, rest := firstFew(j.Doubts)
	for _, text := range doubts {
		v.addOwn(lineDoubt, "Doubt: "+text)
	}
	if rest != "" {
		v.add(lineQuoted, rest)
	}
	// Only the critic's approval gets a line here. If the critic rejected the claim, the turn's verdict below says so.
	if j.Critique != nil && j.Critique.Approved {
		v.addOwn(lineGood, report.Join(": ", "The critic approved", loop.Headline(j.Critique.Reasons)))
	}
	if j.Question != "" && !j.Blocked {
		v.addOwn(lineDoubt, "The agent asked: "+j.Question)
	}

	verdict := report.TurnName(j.Turn) + " " + report.Verdict(j)
	v.addOwn(kindOf(report.OutcomeTone(j.Outcome)), verdict, turnFacts(j, metric)...)
}

// turnFacts returns short texts that give a turn's time, cost, tokens, tool calls and changes. A fact that is not known
// is an empty string, or is left out.
func turnFacts(j loop.Judgement, metric report.Metric) []string {
	var facts []string
	// The turn's duration is left out if it is zero. It is zero if the turn began in another process.
	if metric.WallSeconds > 0 {
		facts = append(facts, report.Duration(metric.Wall()))
	}
	facts = append(facts, report.Cost(metric.CostUSD), report.Tokens(metric.Usage()))

	if calls := metric.ToolCalls(); calls > 0 {
		tools := loop.Plural(calls, "tool call")
		if *metric.ToolErrors > 0 {
			tools += ", " + loop.Plural(*metric.ToolErrors, "error")
		}
		facts = append(facts, tools)
	}

	switch {
	case !j.Changed:
		facts = append(facts, "no change")
	case j.Plan != "":
		// The counts of changed lines leave out the plan's files, so they would wrongly suggest that this turn changed
		// nothing.
		facts = append(facts, "the plan changed")
	default:
		facts = append(facts, report.Diffstat(j.Stat))
	}
	if j.Commit != "" {
		facts = append(facts, "commit "+report.Short(j.Commit))
	}
	return facts
}
