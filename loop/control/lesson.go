package control

import (
	"fmt"

	"ralph/loop"
	"ralph/loop/guardrail"
	"ralph/loop/store"
)

// learn saves a guardrail, and records it in the journal of the loop l if that loop is live. The parameter l may be
// nil. learn returns false if the lesson was already known.
func learn(p *store.Project, l *store.Loop, g loop.Guardrail) (bool, error) {
	g = guardrail.Tidy(g)
	var s loop.State
	if l != nil {
		// The error is ignored, so that the lesson is saved even if the journal is damaged.
		s, _ = l.Status()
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

// learnOrWarn saves the lessons of a turn as guardrails. A failure is only a warning, because a lost lesson is no
// reason to end a loop.
func learnOrWarn(l *store.Loop, lessons ...loop.Guardrail) {
	for _, lesson := range lessons {
		if _, err := learn(l.Project, l, lesson); err != nil {
			l.Warn("No guardrail was recorded: " + err.Error())
		}
	}
}

// unlearn removes the guardrails that ralph itself has written about the task of the given turn.
func unlearn(l *store.Loop, turn loop.Turn) {
	isOver := func(g loop.Guardrail) bool { return g.IsAbout(turn.Task, turn.Title) }
	if err := l.Project.Guardrails().Remove(isOver); err != nil {
		l.Warn("A guardrail that no longer holds was not removed: " + err.Error())
	}
}
