package control

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/review"
	"ralph/loop/store"
	"ralph/loop/turn"
	"ralph/loop/workspace"
)

// Step carries out what [loop.State.Next] decides for a worker, until the driver itself must act. It returns when an
// agent must be called (Begin or Work), when there is nothing to do for now (Idle), or when the loop is to end
// (Finish). The parameter `last` is the last iteration that this driver may run, or zero for no such limit. The caller
// must hold the drive lock.
func (l *Loop) Step(ctx context.Context, worker, last int) (loop.Step, error) {
	for ctx.Err() == nil {
		s, step, err := l.decide(ctx, worker, last)
		if err != nil {
			return step, err
		}
		if err := l.taskBrancher.catchUp(ctx, l, s, worker); err != nil {
			return step, err
		}
		if step.Do == loop.Finish && l.github.conclude(ctx, s.Turns, step.End) {
			// While updating GitHub, ralph may have found a person's answer there that reopens a task. So the next step
			// is decided again before the loop ends.
			continue
		}
		if step.Do == loop.Idle || step.Do == loop.Finish {
			return step, nil
		}
		p, err := l.parts(ctx, s)
		if err != nil {
			return step, err
		}
		if step.Do == loop.Begin || step.Do == loop.Work {
			p.anchor.hold(ctx)
			return step, nil
		}
		began := time.Now()
		err = workspace.Attempt(ctx, func(ctx context.Context) error {
			return retryFaults(ctx, l.Loop, func() error { return act(ctx, p, s, worker, step.Do) })
		})
		if step.Do == loop.Judge || step.Do == loop.RunGates || step.Do == loop.FinalCheck {
			l.Note(loop.Note{Effort: p.verifier.Tally.Take().Plus(loop.Effort{Steps: time.Since(began)})})
		}
		if err != nil && !workspace.IsLost(err) {
			return step, err
		}
	}
	return loop.Step{}, context.Cause(ctx)
}

// act carries out a step that needs no turn of a working agent, such as a pause, a run of the gates or a judgement.
func act(ctx context.Context, p *parts, s loop.State, worker int, action loop.Action) error {
	switch {
	case action == loop.Pause:
		p.copies.Rest(time.Now())
		return nil
	case action == loop.Follow:
		return beginFollowing(ctx, p, s)
	case action == loop.RunErrand:
		return serveErrand(ctx, p, *s.Errand)
	case action == loop.Continue:
		return acceptUserEdits(ctx, p)
	case action == loop.RunGates && !s.Baselined:
		return recordBaseline(ctx, p, s)
	case action == loop.RunGates:
		return check(ctx, p)
	case action == loop.FinalCheck:
		return checkClosed(ctx, p)
	case action == loop.Judge:
		return judge(ctx, p, worker)
	}
	return shelve(ctx, p, s, worker)
}

// shelve takes a worker's unfinished work out of its workspace, and keeps that work under a ref.
func shelve(ctx context.Context, p *parts, s loop.State, worker int) error {
	// If the task was allowed to change protected files, their trusted copies may hold the agent's edits after a
	// restart. Reset those copies, because the edits are about to be taken out of the workspace.
	job := s.Workers[worker].Job
	if err := p.trusted.TrustTree(ctx, job.Safe.Tree, job.Unlocked); err != nil {
		return err
	}
	shelf, err := p.workspaces.StashWork(ctx, worker)
	if err != nil {
		return err
	}
	return p.loop.WithFilesLock(func() error { return p.trusted.Record(loop.Event{Shelved: &shelf}) })
}

const doneReason = store.DoneFile + " was found"

// decide asks [loop.State.Next] for the worker's next step. If the step begins a turn or a pause, it records that.
func (l *Loop) decide(ctx context.Context, worker, last int) (loop.State, loop.Step, error) {
	var step loop.Step
	edited, err := l.follower.editedList(ctx, l, worker)
	if err != nil {
		return loop.State{}, step, err
	}
	doneFile := l.signalFile(store.DoneFile)
	stopping, pausing := doneFile.exists(), l.signalFile(store.PauseFile).exists()
	s, err := l.Update(func(s loop.State) ([]loop.Event, error) {
		list, err := l.trusted.ListAt(s)
		if err != nil {
			return nil, err
		}
		var events []loop.Event
		at := store.Now()
		if stopping {
			events = append(events, loop.Event{At: at, Requested: loop.RequestStop, Why: doneReason})
			s = s.Apply(events[0])
		}
		step = s.Next(loop.Situation{
			Worker: worker, List: list.Tasks, Edited: edited, PauseFile: pausing, Last: last, Now: at,
		})
		switch step.Do {
		case loop.Begin:
			// These strings point into the list's text. Copying them lets that text be freed while the turn runs.
			step.Turn.Task, step.Turn.Title = strings.Clone(step.Turn.Task), strings.Clone(step.Turn.Title)
			if s.Workers[worker].Job.Task != step.Turn.Task {
				task := s.Task(list.Tasks, step.Turn.Task)
				if step.Turn.Unlocked, err = l.trusted.Unlockable(ctx, s, task); err != nil {
					return nil, err
				}
			}
			events = append(events, loop.Event{At: at, Began: &step.Turn})
		case loop.Pause:
			events = append(events, loop.Event{At: at, Paused: true})
		case loop.Follow:
			events = append(events, loop.Event{At: at, Paused: true, Why: loop.WhyFollow})
		default:
		}
		return events, nil
	})
	if stopping && err == nil {
		_, _ = doneFile.remove()
	}
	return s, step, err
}

// Work calls the agent for a turn that has begun, and records how the agent's run ended. The next call of Step judges
// the turn.
func (l *Loop) Work(ctx context.Context, t loop.Turn, servers []agent.MCPServer) error {
	s, err := l.State()
	if err != nil {
		return err
	}
	p, err := l.parts(ctx, s)
	if err != nil {
		return err
	}
	var ws workspace.Workspace
	err = workspace.Attempt(ctx, func(ctx context.Context) error {
		return retryFaults(ctx, l.Loop, func() (err error) {
			ws, err = p.workspaces.Open(ctx, t.Worker)
			return err
		})
	})
	if workspace.IsLost(err) {
		return nil // The next Step gives the same turn.
	} else if err != nil {
		return err
	}
	told, err := l.brief(ctx, s, t)
	if err != nil {
		return err
	}
	request := told.request
	request.MCPServers = servers
	run, message := l.caller().Call(ctx, s, ws, t, t.Role(), request)
	return recordRun(p, s, ws, run, message, told)
}

// briefing is what the agent of a turn is told.
type briefing struct {
	prompt  string
	promise loop.Promise
	// request describes how to call the agent. It is zero if ralph does not start the agent itself.
	request agent.Request
}

func (l *Loop) brief(ctx context.Context, s loop.State, t loop.Turn) (briefing, error) {
	files, err := l.trusted.TaskFiles(s)
	if err != nil {
		return briefing{}, err
	}
	task, text, err := turn.Prompt(ctx, l.project.Project, s, t, files)
	told := briefing{prompt: text, promise: s.Contract.PromiseFor(task)}
	if s.Contract.Driver == loop.DriverRunner {
		told.request = turn.Request(s, t, task, text)
	}
	return told, err
}

// recordRun writes a working agent's run to the journal. It searches the agent's final message for a claim, for
// assumptions and for a statement that the agent is blocked, and records those too. It saves any lessons in the message
// as guardrails.
func recordRun(p *parts, s loop.State, ws workspace.Workspace, run loop.Run, message string, told briefing) error {
	run.Claimed = run.Claimed || told.promise.ClaimedIn(message, told.prompt)
	run.Message, run.Assumed = loop.Account(message, told.prompt), loop.AssumptionsIn(message, told.prompt)
	var err error
	if s.Contract.Goal.Preset == loop.PresetReview {
		secrets := p.loop.Project.Secrets()
		run.Claimed, err = saveReview(ws.Files(), secrets.Mask(message), secrets.Mask(told.prompt))
		if run.Claimed {
			run.Review = new(review.Read(loop.WithoutEcho(message, told.prompt)))
		}
	} else {
		run.Blocked = cmp.Or(run.Blocked, loop.BlockedIn(message, told.prompt))
	}
	learnOrWarn(p.loop, loop.LessonsIn(message, told.prompt)...)
	// A run that did not finish normally may be repeated without being judged, so its illegal edits are undone here.
	if err == nil && run.Ending.Kind != loop.Finished {
		err = p.guard(ws, run.Worker).AfterTurn()
	}
	// The run is recorded even if a step above has failed, so that its cost is not lost.
	recordErr := p.caller.Record(run)
	return errors.Join(err, recordErr)
}
