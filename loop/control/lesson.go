package control

import (
	"fmt"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/guardrail"
	"ralph/loop/store"
)

// learn records a guardrail, and tells the loop of it if that is live. It returns false if the lesson was known.
// The loop may be nil.
func learn(p *store.Project, l *store.Loop, g loop.Guardrail) (bool, error) {
	g = guardrail.Tidy(g)
	var s loop.State
	if l != nil {
		s, _ = l.Status() // lessons outlast a damaged journal
	}
	if g.AddedAfter == "" && s.Status.Live() {
		g.AddedAfter = fmt.Sprintf("iteration %d of loop %s", s.Iteration, s.ID)
	}
	added, err := p.Guardrails().Add(g)
	if added && s.Status.Live() {
		_, err = l.Record(loop.Event{Learned: &g})
	}
	return added, err
}

// learnFrom records a guardrail for a task that is set aside.
func learnFrom(l *store.Loop, j loop.Judgement, job loop.Job) {
	var tried []string
	for _, attempt := range job.Tried {
		if attempt.Summary != "" && !slices.Contains(tried, attempt.Summary) {
			tried = append(tried, attempt.Summary)
		}
	}
	instruction := fmt.Sprintf("An earlier try %s. Find the cause before you change anything, and take another approach.",
		strings.Replace(j.Reason, "not finished", "was not finished", 1))
	if len(tried) > 0 {
		instruction += " Already tried: " + strings.Join(tried, "; ")
	}
	title := loop.Headline(j.Turn.Title)
	_, err := learn(l.Project, l, loop.Guardrail{
		Title: "Stuck on " + title, Trigger: "Working on " + title, Instruction: loop.Excerpt(instruction, 1500),
	})
	if err != nil {
		l.Warn("No guardrail was recorded: " + err.Error())
	}
}
