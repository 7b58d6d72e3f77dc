package issues_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/github"
	"ralph/loop/issues"
)

func issue(number int, blockers ...github.Link) issues.Issue {
	found := github.Issue{Number: number, URL: fmt.Sprint("issues/", number), Title: "Now"}
	found.BlockedBy.Nodes = blockers
	return issues.Issue{Issue: found}
}

func open(number int) github.Link {
	return github.Link{URL: fmt.Sprint("issues/", number), State: "OPEN"}
}

func TestAListHasOnlyTheIssuesThatCanBeDone(t *testing.T) {
	unfit := issue(6)
	unfit.Unfit = "it is unfit"
	all := []issues.Issue{
		issue(1, open(2)), issue(2, github.Link{URL: "issues/99", State: "CLOSED"}),
		issue(3, open(4)), issue(4, open(3)), // a cycle
		issue(5, open(6)), unfit, issue(7, open(5)),
		issue(8, github.Link{URL: "elsewhere/2", State: "OPEN"}),
		issue(9),
	}
	// Issue 10 is gone from GitHub, and so is the one that it depended on.
	fixed := []loop.Task{
		{ID: "9", Issue: 9, Title: "Then"}, {ID: "10", Issue: 10, Title: "Then", DependsOn: []string{"11"}},
	}
	tasks, leftOut := issues.List(all, fixed)
	var got []string
	for _, task := range tasks {
		got = append(got, fmt.Sprint(task.ID, " ", task.Title, " ", task.DependsOn))
	}
	if want := []string{"1 Now [2]", "2 Now []", "9 Then []", "10 Then []"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if len(leftOut) != 6 || !strings.Contains(leftOut[4], "Issue 7 is left out, because it is blocked by issues/5") {
		t.Errorf("left out: %q", leftOut)
	}
}
