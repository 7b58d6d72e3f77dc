package control

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/land"
	"ralph/loop/secret/leak"
	"ralph/loop/workspace"
)

// maxLeaks is how many secrets one refusal lists.
const maxLeaks = 20

// secretObjection returns a refusal if the candidate would publish a secret, and nil otherwise. The refusal says where
// the secret is, but never shows it.
func (e *evaluation) secretObjection(ctx context.Context, c land.Candidate) (*loop.GateResult, error) {
	leaks := workspace.Leaks{Loop: e.loop, Trusted: e.trusted, Git: e.git}
	check := leaks.OfWorker(e.state, e.worker, e.workspace.Files())
	// Unless ralph's runner drives the loop, also scan any commits that were made during the task. The runner removes
	// an agent's own commits, but other drivers leave them on the branch, because they may be the user's.
	if e.state.Contract.Driver != loop.DriverRunner {
		found, err := check.InCommits(ctx, c.Base.Head, c.Work.Head)
		if err != nil || len(found) > 0 {
			return leakRefusal(found, "A later commit cannot undo that, since the history is published too. "+
				"Take this task's commits off the branch with `"+uncommitCommand(c.Base.Head)+"`, "+
				"which keeps your files. Then take any secret out of the code, and leave the committing to ralph."), err
		}
	}
	found, err := check.InChanges(ctx, c.Work.Head, c.Own)
	if err != nil {
		return nil, err
	}
	inNotes, err := e.secretsInNotes(ctx, check)
	return leakRefusal(slices.Concat(found, inNotes), "Take each out, and have the code read it from the environment. "+
		"A test can make its own key when it runs. "+
		"A made-up token must look made up, for example with EXAMPLE in it."), err
}

// refuseSecrets scans the candidate again after a gate has rewritten files. It reports whether it found a secret.
func (e *evaluation) refuseSecrets(ctx context.Context) (bool, error) {
	objection, err := e.secretObjection(ctx, e.candidate)
	if err != nil || objection == nil {
		return false, err
	}
	objection.Output = "(This is after a gate has rewritten files.)\n" + objection.Output
	e.refuse(*objection)
	return true, nil
}

func uncommitCommand(base string) string {
	if base == "" {
		return "git update-ref -d HEAD"
	}
	return fmt.Sprintf("git reset %.12s", base)
}

// secretsInNotes scans the notes that the agent has written for its task in the list. It reports a secret only if git
// tracks the list, because only then are the notes committed.
func (e *evaluation) secretsInNotes(ctx context.Context, check leak.Check) ([]leak.Finding, error) {
	list, err := e.trusted.List(e.state)
	if err != nil {
		return nil, err
	}
	name, head := e.state.Contract.Goal.List, e.candidate.Work.Head
	found, err := check.InText(ctx, head, e.state.Task(list.Tasks, e.turn().Task).Notes)
	if err != nil || len(found) == 0 || !e.git.Index().Tracks(ctx, name) {
		return nil, err
	}
	return []leak.Finding{{Path: "your task's notes in " + name, Kind: found[0].Kind}}, nil
}

// leakRefusal returns the refusal for the secrets that were found, or nil if there are none.
func leakRefusal(found []leak.Finding, advice string) *loop.GateResult {
	if len(found) == 0 {
		return nil
	}
	lines := leak.Describe(found[:min(len(found), maxLeaks)])
	if len(found) > maxLeaks {
		lines = append(lines, fmt.Sprintf("and %d more", len(found)-maxLeaks))
	}
	details := "The work would publish secrets:\n" + strings.Join(lines, "\n") + "\n" + advice
	return land.Refusal("secret scan", "the work would publish a secret ("+lines[0]+")", details)
}

// explainPrivateFiles adds a note to the output of each red gate, if the agent wrote key files, .env files or
// dependency folders. Those are never committed, so the gate ran without them.
func (e *evaluation) explainPrivateFiles(gates []loop.GateResult) []loop.GateResult {
	if len(e.work.Private) == 0 || e.checksInPlace {
		return gates
	}
	note := "(New key files, .env files and dependency folders are never committed, so this gate ran without " +
		loop.Abbreviate(e.work.Private.Paths()) + ". It must pass without them.)\n"
	for i := range gates {
		if !gates[i].Passed {
			gates[i].Output = note + gates[i].Output
		}
	}
	return gates
}

// warnOfPrivateFiles warns about the key files, .env files and dependency folders that the task wrote and that its
// commit left out.
func (e *evaluation) warnOfPrivateFiles() {
	// Allow 10 ms of slack, because a file's modification time may lag a little behind the clock.
	since := e.job().Since.Add(-10 * time.Millisecond)
	written := slices.DeleteFunc(e.work.Private.Paths(), func(name string) bool {
		info, err := e.workspace.Files().Lstat(name)
		return err != nil || info.ModTime().Before(since)
	})
	names := slices.Concat(written, e.candidate.Private.Paths())
	if len(names) > 0 && e.state.Contract.SCM.Commit && !e.state.Shadow {
		e.loop.Warn("Left out of the commit, as key files, .env files or dependencies: " + loop.Abbreviate(names) +
			". A new one is committed if its task names it.")
	}
}
