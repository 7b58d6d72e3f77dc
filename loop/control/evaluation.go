package control

import (
	"context"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/changeset"
	"ralph/loop/land"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/turn"
	"ralph/loop/verify"
	"ralph/loop/workspace"
)

// evaluation is one turn on its way to a judgement. Each of its methods is one step of the pipeline.
type evaluation struct {
	*parts
	worker    int
	workspace workspace.Workspace
	// state is the loop's state as of the last call of refresh.
	state loop.State
	task  loop.Task

	// ahead is the claim before this one in the merge queue. It is set only from the time that claim passes its gates
	// until it lands, and is nil otherwise.
	ahead *loop.Place

	// work is the workspace as the agent left it, and captured is the commit that was made from it.
	work     workspace.Work
	captured land.Candidate
	// candidate is the commit that is checked and landed. It starts as the captured commit, may be moved on top of
	// other work, and takes in the files that gates and hooks rewrite.
	candidate land.Candidate
	evidence  loop.Evidence
	// stat is the size of what this turn has changed.
	stat loop.Stat

	// checked is the checkpoint that the gates last ran on, or nil if they still have to run. The field `result` holds
	// what their last run found.
	checked     *loop.Checkpoint
	result      verify.Result
	examination examination
	// gatesRewrite lists the files that the gates have changed. The field hooksHaveRewritten says that git's hooks have
	// changed files too.
	gatesRewrite       []string
	hooksHaveRewritten bool
	// conflicts lists the files in which the work conflicts with what has landed meanwhile.
	conflicts []string
	// wasDisplaced says that the branch has already moved once while this claim was in the queue, so that the claim had
	// to be checked again.
	wasDisplaced bool
	landed       bool
}

func newEvaluation(ctx context.Context, p *parts, worker int) (*evaluation, error) {
	ws, err := p.workspaces.Open(ctx, worker)
	return &evaluation{parts: p, worker: worker, workspace: ws}, err
}

func (e *evaluation) job() loop.Job { return e.state.Workers[e.worker].Job }

func (e *evaluation) turn() loop.Turn { return *e.state.Workers[e.worker].Turn }

// refresh reads the loop's state and the tasks again, and returns the tasks. That is needed because a cancel may have
// ended the turn meanwhile, or a person may have skipped the task.
func (e *evaluation) refresh() ([]loop.Task, error) {
	var err error
	if e.state, err = e.loop.State(); err != nil {
		return nil, err
	}
	if !e.state.Status.Live() {
		return nil, &loop.StopCause{End: e.state.End}
	}
	if e.ahead != nil {
		e.state.BaselineGates = e.ahead.Gates
	}
	list, err := e.trusted.List(e.state)
	if err != nil {
		return nil, err
	}
	e.task = e.state.Task(list.Tasks, e.turn().Task)
	e.evidence.GaveUp = e.state.GaveUp(e.task)
	return list.Tasks, nil
}

func (e *evaluation) undoIllegalEdits() error { return e.guard(e.workspace, e.worker).AfterTurn() }

// capture stores the agent's workspace as a candidate commit, and finds out what the turn has changed.
func (e *evaluation) capture(ctx context.Context) error {
	var err error
	if e.work, err = e.workspaces.Collect(ctx, e.worker); err != nil {
		return err
	}
	if _, err := e.refresh(); err != nil {
		return err
	}
	w, job, now := e.state.Workers[e.worker], e.job(), e.work.Checkpoint
	if e.candidate, err = e.queue.Builder.Candidate(ctx, job.Base, now); err != nil {
		return err
	}
	e.captured = e.candidate
	before := job.Base
	if job.Last != nil {
		before = job.Last.Tree
	}
	changes, err := e.changes(ctx, before, now)
	if err != nil {
		return err
	}
	if e.stat, err = e.measure(ctx, changes, before, now); err != nil {
		return err
	}
	files := e.workspace.Files()
	changedElsewhere := slices.Concat(
		repo.ChangedSubmodules(before, now), workspace.WrittenSince(files, e.work.Unstorable, w.Since))
	touchedElsewhere := slices.Concat(
		repo.EditedSubmodules(job.Base, now), workspace.WrittenSince(files, e.work.Unstorable, job.Since))
	ev := &e.evidence
	ev.Claimed, ev.Gates = w.HasClaimed(), e.state.Gates
	ev.Changed = len(changes)+len(changedElsewhere) > 0
	ev.Touched = (job.Worked || ev.Changed) && len(e.candidate.Touched)+len(touchedElsewhere) > 0
	if e.checksInPlace && e.mayLand() {
		ev.Doubts, err = verify.IgnoredDoubts(ctx, e.workspace, w.Since)
	}
	if e.sandbox != nil && e.mayLand() {
		ev.Doubts = append(ev.Doubts, e.sandbox.Doubts(e.candidate.Touched.Paths())...)
	}
	return err
}

// changes returns the files that differ between `from`, an earlier checkpoint of the job, and `to`, the checkpoint that
// was just captured. It leaves out files that never count as an agent's work.
func (e *evaluation) changes(ctx context.Context, from, to loop.Checkpoint) (repo.Changes, error) {
	if from.Tree == e.candidate.Base.Tree {
		return e.candidate.Touched, nil
	}
	notWork, err := e.trusted.NotWork()
	if err != nil {
		return nil, err
	}
	changes, err := e.git.Diff(ctx, from.Tree, to.Tree)
	return changes.Without(notWork), err
}

// measure returns the size of the given changes, leaving out any that the user has made. It also counts the commits
// between the checkpoints `from` and `to`.
func (e *evaluation) measure(ctx context.Context, changes repo.Changes, from, to loop.Checkpoint) (loop.Stat, error) {
	changes, err := changeset.WithoutUsers(ctx, e.git, changes, e.candidate.Base, to.Tree)
	if err != nil {
		return loop.Stat{}, err
	}
	stat := changes.Stat()
	// If git cannot list the commits, they are counted as zero. That can happen if the history was rewritten and git
	// has pruned the commit from.Head.
	commits, _ := e.git.History().Between(ctx, from.Head, to.Head)
	stat.Commits = len(commits)
	return stat, nil
}

func (e *evaluation) mayLand() bool {
	return e.state.Workers[e.worker].MayLand() && e.evidence.GaveUp == ""
}

// subject returns the work in the form that package verify takes.
func (e *evaluation) subject() verify.Work {
	c := e.candidate
	return verify.Work{
		State: e.state, Job: e.state.JobOn(e.worker, e.evidence.Onto), Turn: e.turn(), Task: e.task,
		Base: c.Base, Candidate: c.Checkout(), Touched: c.Touched, Files: c.Work.Tree,
		Agents: e.workspace, IsClaim: e.mayLand(),
	}
}

// runGates runs the gates on a clean checkout of the candidate. If a gate such as a formatter rewrites files of a
// claim, those changes are added to the candidate and the gates run once more.
//
// The gates do not run if they have already run on this tree, if the task was given up, or if ralph refuses to commit
// the work.
func (e *evaluation) runGates(ctx context.Context, p *place) error {
	hasGivenUp := e.evidence.GaveUp != "" || e.state.Workers[e.worker].Run.Blocked != ""
	if hasGivenUp {
		return nil
	}
	if e.checked != nil && *e.checked == e.candidate.Checkout() {
		p.Check(*e.checked)
		_, _, err := p.AwaitBaseline(ctx)
		return err
	}
	if e.mayLand() {
		e.evidence.Forbidden = verify.Forbidden(e.subject())
	}
	objection, err := e.objection(ctx)
	if err != nil {
		return err
	}
	// If ralph refuses to commit the work, report the reason as a red gate and skip the real gates. This applies to any
	// work that could be committed. That includes unclaimed work if the user has configured version-control commands
	// (SCM.Tasks), because those run after each iteration.
	if objection != nil && (e.mayLand() || len(e.state.Contract.SCM.Tasks) > 0) {
		e.evidence.Gates = []loop.GateResult{*objection}
		return nil
	}
	for mayJoin := e.mayLand() && e.checked == nil; ; mayJoin = false {
		p.Check(e.candidate.Checkout())
		if e.result, err = e.verifier.Check(ctx, e.subject(), p); err != nil {
			return err
		}
		e.checked = new(e.candidate.Checkout())
		e.evidence.Gates = e.explainMove(e.explainPrivateFiles(e.result.Gates))
		e.evidence.Inspected = e.result.Inspected
		if !mayJoin {
			return nil
		}
		rewrites, err := e.queue.Builder.Rewrites(ctx, e.candidate, e.result.After.Checkpoint)
		if err != nil || len(rewrites) == 0 {
			return err
		}
		e.gatesRewrite = rewrites.Paths()
		if err := e.join(ctx, rewrites); err != nil {
			return err
		}
		if refused, err := e.refuseSecrets(ctx); err != nil || refused {
			return err
		}
	}
}

func (e *evaluation) explainMove(gates []loop.GateResult) []loop.GateResult {
	for i := range gates {
		if e.evidence.Onto != nil && !gates[i].Passed {
			const moved = "(This is after your work was moved onto other work, which landed meanwhile.)\n"
			gates[i].Output = moved + gates[i].Output
		}
	}
	return gates
}

func (e *evaluation) join(ctx context.Context, rewrites repo.Changes) (err error) {
	e.candidate, err = e.queue.Builder.Join(ctx, e.candidate, rewrites)
	return err
}

func (e *evaluation) refuse(refusal loop.GateResult) {
	e.evidence.Gates = append(slices.Clone(e.evidence.Gates), refusal)
}

// examine judges work whose gates have run. Unless the work is refused anyway, examine first looks for proof, and asks
// the critic if the claim needs a verdict.
func (e *evaluation) examine(ctx context.Context, p *place) (j loop.Judgement, err error) {
	tasks, err := e.refresh()
	if err != nil {
		return j, err
	}
	outcome := e.state.Judge(e.worker, tasks, e.evidence).Outcome
	if e.examination.isIgnored = !outcome.Lands() && outcome != loop.AskCritic; !e.examination.isIgnored {
		// Tell the merge queue that the claim has passed its gates, unless the critic has already rejected it.
		if critique := e.examination.critique; critique == nil || critique.Approved {
			p.Pass(e.evidence.Gates)
		}
		if err := e.examination.prove(ctx, e.parts, e.subject(), e.result); err != nil {
			return j, err
		}
	}
	for j, err = e.judgement(ctx); err == nil && j.Outcome == loop.AskCritic; j, err = e.judgement(ctx) {
		byGates := slices.Concat(e.gatesRewrite, e.result.After.Untracked)
		if err := e.examination.askCritic(ctx, e.parts, e.subject(), j, byGates); err != nil {
			return j, err
		}
	}
	if j.Outcome.Lands() {
		p.Pass(e.evidence.Gates)
	} else {
		p.Refuse()
	}
	return j, err
}

// judgement asks [loop.State.Judge] to judge the evidence, and adds the size of the work to the result.
func (e *evaluation) judgement(ctx context.Context) (loop.Judgement, error) {
	tasks, err := e.refresh()
	if err != nil {
		return loop.Judgement{}, err
	}
	c := e.candidate
	j := store.Masked(e.loop.Project, e.state.Judge(e.worker, tasks, e.examination.addTo(e.evidence)))
	j.Helpers, j.Stat = turn.HelpersAmong(e.state, c.Touched.Paths()), e.stat
	if j.Outcome.Lands() {
		j.Landed, err = e.measure(ctx, c.Touched, c.Base, c.Work)
	}
	return j, err
}

func (e *evaluation) catchUp(ctx context.Context) error {
	defer e.queue.Enter()()
	return e.queue.CatchUp(ctx, e.verifier.Base)
}

// land lands the candidate. If the candidate cannot land, it returns a [land.Setback] that says why.
func (e *evaluation) land(ctx context.Context, j loop.Judgement) (*land.Setback, error) {
	defer e.queue.Enter()()
	request := land.Request{
		Candidate: e.candidate, Captured: e.work.Checkpoint, Workspace: e.workspace.Files(),
		Resumed: e.work.Resumed, Judgement: j, HooksMayRewrite: !e.hooksHaveRewritten,
	}
	setback, err := e.queue.Land(ctx, request)
	if err == nil && setback != nil && setback.Refusal != nil && e.verifier.Crowd != nil {
		setback, err = e.landAlone(ctx, request)
	}
	if err != nil || setback != nil {
		return setback, err
	}
	e.landed = true
	e.copies.Landed(j.Turn)
	s, err := e.loop.State()
	if err != nil {
		return nil, err
	}
	c := e.candidate
	if isSame, _ := e.queue.Builder.DiffersOnlyInTicks(ctx, c.Work.Head, c.Work, s.Tree); isSame && s.BaselineFresh {
		e.verifier.Landed(s, e.result)
	}
	if s.Unmerged == "" {
		return nil, nil
	}
	// The user's branch could not be moved to the landed work, perhaps because the user committed while the gates ran.
	// So try to put the landed work on top of the user's new commits, and to move the branch then.
	return nil, e.queue.CatchUp(ctx, e.verifier.Base)
}

// landAlone tries again to land the work, while no gate runs. A git hook may have refused the commit only because its
// tests collided with those of another worker's gates.
func (e *evaluation) landAlone(ctx context.Context, request land.Request) (*land.Setback, error) {
	leave, err := e.verifier.Crowd.Clear(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	return e.queue.Land(ctx, request)
}

func (e *evaluation) afterLanding(ctx context.Context, j loop.Judgement) error {
	leftOut := workspace.WrittenSince(e.workspace.Files(), e.work.Unstorable, e.job().Since)
	if len(leftOut) > 0 && e.state.Contract.SCM.Commit {
		e.loop.Warn("Left out of the commit, as another repository or a huge file: " + loop.Abbreviate(leftOut))
	}
	if shared := e.candidate.Shared; len(shared) > 0 && e.state.MakesCommits() {
		e.loop.Warn(fmt.Sprintf(
			"The commit of %q has your uncommitted changes to %s too, because the task changed the same files.",
			j.Turn.Title, loop.Abbreviate(shared)))
	}
	e.warnOfPrivateFiles()
	if j.Outcome.Lands() {
		unlearn(e.loop, j.Turn)
	}
	land.Publisher{Loop: e.loop}.Landed(ctx, j)
	return nil
}

// recordUnlanded records a judgement after which the work stays in its workspace, or is set aside.
func (e *evaluation) recordUnlanded(ctx context.Context, j loop.Judgement) error {
	j.Tree = e.work.Checkpoint
	if j.Onto != nil {
		j.Tree = e.candidate.Work
	}
	if err := e.queue.Record(ctx, e.workspace.Files(), j); err != nil {
		return err
	}
	if last := e.job().Last; j.Repeats && !last.Repeats {
		text := fmt.Sprintf("The agent repeats itself on %q: it ended two iterations with the same words.",
			j.Turn.Title)
		e.loop.Note(loop.Note{Text: text, Warning: true, Task: j.Turn.Task})
	}
	if lesson, ok := e.job().LessonFrom(j); ok {
		learnOrWarn(e.loop, lesson)
	}
	return nil
}
