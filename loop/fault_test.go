package loop_test

import (
	"slices"
	"strings"
	"testing"

	"ralph/loop"
)

func TestMissingProgram(t *testing.T) {
	for output, want := range map[string]string{
		".git/hooks/pre-commit: 2: eslint: not found":                "eslint",
		".git/hooks/pre-commit: 2: exec: lefthook: not found":        "lefthook",
		"ok\n.husky/pre-commit: line 4: npx: command not found\nbad": "npx",
		"sh: gitleaks: command not found":                            "gitleaks",
		"zsh:1: command not found: pnpm":                             "pnpm",
		"/usr/bin/env: ‘node’: No such file or directory":            "node",
		"env: python3: No such file or directory":                    "python3",
		"Executable `ruff` not found":                                "ruff",
		"pre-commit: 2: ./scripts/lint.sh: not found":                "",
		"user_test.go:12: lookup: not found":                         "",
		"Error: user: not found":                                     "",
	} {
		if got, _ := loop.MissingProgram(output); got != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

// working is a loop whose one worker has begun a turn.
func working(limits loop.Limits) loop.State {
	contract := loop.Contract{Driver: loop.DriverRunner, Agents: make([]loop.Agent, 1), Limits: limits}
	s := loop.State{}.Apply(loop.Event{Started: &loop.Start{ID: "id", Contract: contract}})
	s = s.Apply(loop.Event{Checked: &loop.Check{}})
	return s.Apply(loop.Event{Began: new(s.Next(loop.Situation{}).Turn)})
}

func TestRunsThatSpendAndAreCutOffEndTheLoop(t *testing.T) {
	for iterations, want := range map[int]loop.Status{3: loop.StatusLimit, 0: loop.StatusBlocked} {
		s, runs := working(loop.Limits{Iterations: iterations, Retries: 2}), 0
		for ; s.Status.Live() && runs < 100; runs++ {
			run := loop.Run{Role: loop.RoleWorker, Ending: loop.Ending{Kind: loop.Outage}, Worked: true}
			s = s.Apply(loop.Event{Ran: &run})
			if step := s.Next(loop.Situation{}); step.Do == loop.Begin {
				s = s.Apply(loop.Event{Began: &step.Turn})
			} else {
				s = s.Apply(loop.Event{Ended: &step.End})
			}
		}
		if s.Status != want || runs != 5 {
			t.Errorf("with %d iterations: %+v after %d runs", iterations, s.End, runs)
		}
	}
}

func TestAHookThatRefusesOldFlawsBlamesTheTaskOnlyWhileItMakesADifference(t *testing.T) {
	claim := loop.Run{Ending: loop.Ending{Kind: loop.Finished}, Claimed: true}
	s := working(loop.Limits{}).Apply(loop.Event{Ran: &claim})
	refusal := func(output string) loop.GateResult { return loop.GateResult{Command: "git commit", Output: output} }
	for output, want := range map[string]loop.Outcome{"9 flaws in 1.2s": loop.MachineFault, "2 flaws": loop.Failed} {
		ev := loop.Evidence{Claimed: true, Changed: true, Gates: []loop.GateResult{refusal(output)}}
		ev.Refusal = &loop.Refusal{}
		ev.Control = new(refusal("9 flaws in 3.4s"))
		if j := s.Judge(0, nil, ev); j.Outcome != want {
			t.Errorf("%q: %s, want %s", output, j.Outcome, want)
		}
	}
}

func TestLessons(t *testing.T) {
	message := "feat: add it\n<lesson>Run make gen\nfirst.</lesson>\n" +
		"I could add a <lesson>no</lesson> here.\n> <lesson>quoted</lesson>"
	want := []loop.Guardrail{{Instruction: "Run make gen first."}}
	got := loop.LessonsIn(message, "")
	if !slices.Equal(got, want) || strings.Contains(loop.Account(message, ""), "make gen") {
		t.Errorf("got %+v, and the account %q", got, loop.Account(message, ""))
	}
}

func TestAnAutomaticGuardrailAppliesToItsTaskAlone(t *testing.T) {
	stored := loop.Guardrail{Title: "Stuck on Two", Trigger: "Working on Two"}
	own := stored
	own.Task = "T2"
	for _, c := range []struct {
		guardrail loop.Guardrail
		task      loop.Task
		want      bool
	}{
		{own, loop.Task{ID: "T2", Title: "Two"}, true},
		{own, loop.Task{ID: "T3", Title: "Two"}, false},
		{own, loop.Task{ID: "T2", Title: "Of another list"}, false},
		{stored, loop.Task{ID: "T2", Title: "Two"}, true},
		{stored, loop.Task{ID: "T3", Title: "Three"}, false},
		{loop.Guardrail{Title: "Stuck on a lock"}, loop.Task{ID: "T3"}, true},
	} {
		if c.guardrail.AppliesTo(c.task) != c.want {
			t.Errorf("%+v for %s %q: want %v", c.guardrail, c.task.ID, c.task.Title, c.want)
		}
	}
}
