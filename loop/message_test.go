package loop_test

import (
	"testing"

	"ralph/loop"
)

func TestACommitClosesOnlyItsOwnIssue(t *testing.T) {
	j := loop.Judgement{Turn: loop.Turn{Task: "7", Issue: 7, Title: "Fix #8"}, Summary: "This resolves #9."}
	const want = "fix: fix issue #8\n\nThis resolves issue #9.\n\nCloses #7\n\nRalph-Task: 7"
	if got := j.CommitMessage(); got != want {
		t.Errorf("got %q", got)
	}
}
